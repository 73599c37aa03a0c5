"""The known labels that stand in for a labeller."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.formats import Pool, harmonise, locate, read_answers
from dal.formats.labels import Answer, one_each
from dal.formats.paths import existing, is_path, reading

FEW_CLASSES = 20


def read_truth(
    truth: Any, pool: Pool, id_column: str | None, label_column: str, numeric: bool
) -> np.ndarray:
    """For each row, its number or the number of its class; NaN where that is not known.

    `truth` is a table or mapping by id, or a sequence (or .npy file) in the order of the pool.
    """
    n_rows = pool.rows.n_rows
    if is_path(truth) and Path(truth).suffix.lower() == ".npy":
        with reading(truth):
            truth = np.load(existing(truth), allow_pickle=False)
    if is_path(truth) or isinstance(truth, Mapping | pd.DataFrame | pd.Series):
        ids = pool.ids
    elif np.shape(truth) == (n_rows,):
        truth, ids = pd.Series(list(truth), dtype=object).dropna(), None
    else:
        raise DalError(f"the truth has the shape {np.shape(truth)}, for {n_rows:,} rows")
    answers = read_answers(truth, label_column=label_column, pool_ids=id_column, numeric=numeric)
    unsigned = (Answer(*answer[:2]) for answer in answers.given if answer.label is not None)
    given = one_each(unsigned, answers.source, list)
    positions = locate((answer.id for answer in given), ids, n_rows)
    return _by_row(positions, [answer.label for answer in given], n_rows, numeric)


def own_truth(pool: Pool, label_column: str, numeric: bool) -> np.ndarray:
    """The same from a column of the pool, which then needs no ids."""
    if pool.labels is None:
        raise DalError(f"the pool has no column {label_column!r}; --label-column names the truth's")
    labels = pool.given_labels(numeric)
    return _by_row(np.fromiter(labels, np.int64), list(labels.values()), pool.rows.n_rows, numeric)


def _by_row(positions: np.ndarray, given: Any, n_rows: int, numeric: bool) -> np.ndarray:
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
