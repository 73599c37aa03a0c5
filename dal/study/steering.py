"""Turns a user's lists of ids and tables of probabilities into rows of the study."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError, listed
from dal.formats import locate, read_ids, read_table
from dal.formats.columns import find_column
from dal.study.outputs import is_path
from dal.study.segments import Segments


def positions_of(source: Any, segments: Segments) -> np.ndarray | None:
    """The rows that a list of ids, or a file of them, names. None stays None."""
    if source is None:
        return None
    return np.unique(locate(read_ids(source), segments.ids, segments.n_rows))


def probabilities_of(source: Any, segments: Segments) -> Any:
    """A table by id becomes a table by position. An array is in pool order already."""
    if is_path(source):
        is_array = Path(source).suffix.lower() == ".npy"
        source = _read_array(source) if is_array else _by_id(read_table(source), source)
    elif isinstance(source, pd.DataFrame) and "id" in source:
        source = source.set_index("id")
    if source is None:
        return None
    if not isinstance(source, pd.DataFrame):
        if np.ndim(source) == 2 and len(source) == segments.n_rows:
            _check_range(_numbers(source, np.float32), np.arange(len(source)), segments)
        return source
    values = _numbers(source, np.float64)
    positions = locate(source.index.to_series(), segments.ids, segments.n_rows)
    _check_range(values, positions, segments)
    return pd.DataFrame(values, index=positions, columns=source.columns)


def _numbers(table: Any, dtype: Any) -> np.ndarray:
    try:
        return np.asarray(table, dtype)
    except (ValueError, TypeError) as error:
        raise DalError(f"the probabilities must all be numbers: {error}") from None


def _check_range(values: np.ndarray, positions: np.ndarray, segments: Segments) -> None:
    """The pipeline would refuse these rows too, but knows no ids to name them by."""
    valid = ((values >= 0) & (values <= 1.001)).all(axis=1) & values.any(axis=1)
    if values.shape[1] > 1 and not valid.all():
        ids = listed(segments.list_ids(positions[~valid]))
        raise DalError(f"probabilities must be numbers from 0 to 1, not all 0; see the ids {ids}")


def _read_array(path: Any) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError):
        raise DalError(f"{path} does not hold an array of numbers") from None


def _by_id(table: pd.DataFrame, path: Any) -> pd.DataFrame:
    return table.set_index(find_column("id", list(table.columns), path))
