"""Checks what an estimator is given, and turns its X into stored rows."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from dask import is_dask_collection
from sklearn.utils.validation import column_or_1d, validate_data

from dal.blocks import Blocks
from dal.errors import DalError, listed
from dal.formats import open_pool
from dal.graph import Scaling, fit_scaling


def check_whole(least: int = 1, optional: bool = True, **parameters: Any) -> None:
    """Where they are `optional`, None stands for a default that comes from the data."""
    for name, value in parameters.items():
        if optional and value is None:
            continue
        if not isinstance(value, Integral) or value < least:
            raise DalError(f"{name} must be a whole number from {least}, not {value!r}")


def checked_rows(estimator: Any, X: Any, reset: bool) -> Blocks:
    lazy = is_dask_collection(X) and getattr(X, "ndim", 2) == 2
    X = validate_data(estimator, X, reset=reset, skip_check_array=lazy)
    with open_pool(X) as pool, pool.at_source():
        # As views of their own, so that a task does not carry the whole array to its worker.
        return pool.rows.persist() if not lazy and X.flags.c_contiguous else pool.rows


def scaled_rows(given: Blocks, n_columns: int, metric: str, scale: str) -> tuple[Blocks, Scaling]:
    scaling = fit_scaling(given, n_columns, metric, scale)
    return scaling.of_blocks(given), scaling


def labelled_rows(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions where y is not -1, and their labels."""
    # NumPy would turn the -1 in a list of names into a name.
    mixed = isinstance(y, list | tuple) and any(isinstance(label, str) for label in y)
    y = column_or_1d(np.asarray(y, object if mixed else None), warn=True)
    if len(y) != n_rows:
        raise DalError(f"X has {n_rows:,} rows, but y has {len(y):,}")
    if len(missing := np.flatnonzero(pd.isna(y))):
        raise DalError(f"y is NaN or missing in rows {listed(missing)}; mark no label with -1")
    if y.dtype.kind == "f" and len(endless := np.flatnonzero(np.isinf(y))):
        raise DalError(f"y contains infinity in rows {listed(endless)}")
    if y.dtype.kind == "U" and (y == "-1").any():
        raise DalError("y has the text '-1'; give y the dtype object, and -1 for no label")
    positions = np.flatnonzero(y != -1)
    return positions, y[positions]
