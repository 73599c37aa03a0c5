"""Turns a user's lists of ids and tables of probabilities into rows of the study."""

from typing import Any

import numpy as np
import pandas as pd

from dal.errors import listed
from dal.formats import read_ids, read_table
from dal.formats.columns import find_column, is_row_number, matching
from dal.formats.lists import Ids
from dal.formats.paths import existing, is_path, reading
from dal.study.history import History
from dal.study.matching import rows_named
from dal.study.segments import Segments


def positions_of(
    source: Any, segments: Segments, history: History | None = None
) -> np.ndarray | None:
    """The rows that a list of ids, or a file of them, names. None stays None."""
    return None if source is None else np.unique(rows_named(read_ids(source), segments, history))


def probabilities_of(source: Any, segments: Segments) -> pd.DataFrame | None:
    """A table by position, from one by id or from an array in pool order."""
    from dal.pipeline.steering import checked_probabilities

    if source is None:
        return None
    if is_path(source):
        source = _read(source)
    if isinstance(source, pd.DataFrame):
        source = _by_position(source.rename(columns=str), segments)
    return checked_probabilities(
        source, segments.n_rows, lambda rows: f"the ids {listed(segments.list_ids(rows))}"
    )


def _read(source: Any) -> Any:
    path = existing(source)
    if path.suffix.lower() == ".npy":
        with reading(path):
            return np.load(path, mmap_mode="r")
    table = read_table(path)
    find_column("id", list(table.columns), path)  # a file's order says nothing of the pool's
    return table


def _by_position(table: pd.DataFrame, segments: Segments) -> pd.DataFrame:
    """Without a column `id`, the index holds the ids."""
    names = list(table.columns)
    if matching("id", names):
        table = table.set_index(find_column("id", names, "the probabilities"))
    untyped = table.index.name in table.attrs.get("untyped", ())
    positions = rows_named(Ids(table.index.tolist(), untyped), segments)
    return table.drop(columns=list(filter(is_row_number, names))).set_axis(positions)
