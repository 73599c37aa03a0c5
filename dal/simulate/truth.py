"""The known classes that stand in for a labeller."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.formats import Pool, harmonise, locate, read_labels
from dal.formats.paths import existing, reading


def read_truth(truth: Any, pool: Pool, id_column: str | None, label_column: str) -> np.ndarray:
    """For each row, the number of its class, or -1 where that is not known.

    `truth` is a table or mapping by id, or a sequence (or .npy file) in the order of the pool.
    """
    n_rows, is_path = pool.rows.n_rows, isinstance(truth, str | os.PathLike)
    if is_path and Path(truth).suffix.lower() == ".npy":
        with reading(truth):
            truth, is_path = np.load(existing(truth), allow_pickle=False), False
    if is_path or isinstance(truth, Mapping | pd.DataFrame | pd.Series):
        table = read_labels(truth, id_column=id_column or "id", label_column=label_column)
        positions = locate(table["id"], pool.ids, n_rows)
    else:
        if np.shape(truth) != (n_rows,):
            raise DalError(f"the truth has the shape {np.shape(truth)}, for {n_rows:,} rows")
        table = read_labels(dict(enumerate(truth)))
        positions = table["id"].to_numpy(np.int64)
    numbers, names = pd.factorize(
        pd.Series(harmonise(table["label"].tolist()), dtype=str), sort=True
    )
    if len(names) < 2:
        raise DalError("the truth must have at least two classes")
    classes = np.full(n_rows, -1)
    classes[positions] = numbers
    return classes
