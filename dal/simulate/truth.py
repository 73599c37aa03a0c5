"""The known labels that stand in for a labeller."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.formats import Pool, harmonise, locate, read_labels
from dal.formats.paths import existing, reading

FEW_CLASSES = 20


def read_truth(
    truth: Any, pool: Pool, id_column: str | None, label_column: str, numeric: bool
) -> np.ndarray:
    """For each row, its number or the number of its class; NaN where that is not known.

    `truth` is a table or mapping by id, or a sequence (or .npy file) in the order of the pool.
    """
    n_rows, is_path = pool.rows.n_rows, isinstance(truth, str | os.PathLike)
    if is_path and Path(truth).suffix.lower() == ".npy":
        with reading(truth):
            truth, is_path = np.load(existing(truth), allow_pickle=False), False
    if is_path or isinstance(truth, Mapping | pd.DataFrame | pd.Series):
        table = read_labels(
            truth, id_column=id_column or "id", label_column=label_column, numeric=numeric
        )
        positions = locate(table["id"], pool.ids, n_rows)
    else:
        if np.shape(truth) != (n_rows,):
            raise DalError(f"the truth has the shape {np.shape(truth)}, for {n_rows:,} rows")
        table = read_labels(pd.Series(list(truth), dtype=object).dropna(), numeric=numeric)
        positions = table["id"].to_numpy(np.int64)
    given = table["label"].tolist()
    if not numeric:
        _check_classes(given)
        given = pd.factorize(pd.Series(harmonise(given), dtype=str), sort=True)[0]
    if len(np.unique(given)) < 2:
        raise DalError(f"the truth must have at least two {'values' if numeric else 'classes'}")
    labels = np.full(n_rows, np.nan)
    labels[positions] = given
    return labels


def _check_classes(given: list[Any]) -> None:
    values = pd.Series(list(set(given)), dtype=object)
    if len(values) > max(FEW_CLASSES, len(given) / 2):
        numbers = pd.to_numeric(values, errors="coerce")
        if numbers.notna().all():
            raise DalError(
                f"the truth has {len(values):,} different numbers in {len(given):,} rows, "
                "too many to be classes; use --task regress"
            )
