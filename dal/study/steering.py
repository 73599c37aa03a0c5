"""Turns a user's lists of ids and tables of probabilities into rows of the study."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError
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
    if not isinstance(source, pd.DataFrame):
        return source
    try:
        values = source.astype(np.float64).to_numpy()
    except (ValueError, TypeError) as error:
        raise DalError(f"the probabilities must all be numbers: {error}") from None
    positions = locate(source.index.to_series(), segments.ids, segments.n_rows)
    return pd.DataFrame(values, index=positions, columns=source.columns)


def _read_array(path: Any) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError):
        raise DalError(f"{path} does not hold an array of numbers") from None


def _by_id(table: pd.DataFrame, path: Any) -> pd.DataFrame:
    return table.set_index(find_column("id", list(table.columns), path))
