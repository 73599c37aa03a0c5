"""Columns of any type, as the plain values that every output format can hold."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True


def spelled_if_nan(value: Any) -> Any:
    """So that NaN does not pass for an empty cell."""
    return "NaN" if isinstance(value, float | np.floating) and np.isnan(value) else value


def from_series(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype.kind == "m" or isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        column = column.astype("str")  # Arrow would spell May 2020 as 604, and drop a unit of time
    try:
        values = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # values of mixed types
        values = pa.array(column.astype("str"))
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def plain(values: pa.Array) -> pa.Array:
    """Numbers and booleans as they are, and anything else as text."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    stays = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_null)
    return values if any(test(values.type) for test in stays) else as_text(values)


def as_text(values: pa.Array) -> pa.Array:
    try:
        return values.cast(pa.string())
    except pa.ArrowException:  # such as lists
        return pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())
