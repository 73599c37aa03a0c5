"""A table of annotations: a column of ids, and a column of numbers for each output."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.formats import Pool, locate, read_table
from dal.formats.cells import is_empty
from dal.formats.columns import find_column, matching
from dal.formats.labels import column_of
from dal.formats.numerals import is_missing, mostly_numeric
from dal.formats.numeric_labels import as_numbers
from dal.learn.tracking.annotations import Annotations

PREDICTED, STD = "predicted_{}", "std_{}"
# What `dal track` writes beside the annotations, and what pandas calls its index.
_NO_OUTPUT = re.compile(r"id|rank|std(_.*)?|predicted(_.*)?|unnamed: \d+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class AnnotationTable:
    path: str
    table: pd.DataFrame
    id_column: str

    @classmethod
    def read(cls, path: str, pool_ids: str | None) -> Self:
        """The ids are under `id`, or else under the pool's name for them, or `frame`."""
        headings = ("id", pool_ids or "id", "frame")
        table = read_table(path, keys=headings, verbatim=True)
        names = [str(name) for name in table.columns]
        heading = next((heading for heading in headings if matching(heading, names)), "id")
        return cls(path, table, find_column(heading, names, path))

    @cached_property
    def ids(self) -> list[Any]:
        return column_of(self.table, self.id_column, self.path)

    @property
    def candidates(self) -> list[str]:
        """The columns that may hold a person's numbers."""
        names = [str(name) for name in self.table.columns if name != self.id_column]
        return [name for name in names if not _NO_OUTPUT.fullmatch(name)]

    def outputs(self) -> list[str]:
        """Those that a table from `dal track` has estimates of, or else all columns of numbers."""
        estimated = [name for name in self.candidates if PREDICTED.format(name) in self.table]
        return estimated or [name for name in self.candidates if self.is_numeric(name)]

    def is_numeric(self, name: str) -> bool:
        return mostly_numeric([str(cell).strip() for cell in self._filled(name).values()])

    def numbers(self, name: str) -> np.ndarray:
        """One for each row, with NaN for an empty cell."""
        filled, numbers = self._filled(name), np.full(len(self.table), np.nan)
        rows, separator = list(filled), self.table.attrs.get("separator", "")
        numbers[rows] = as_numbers(
            list(filled.values()),
            separator,
            f"the column {name!r} of {self.path}",
            lambda place: f"the id {str(self.ids[rows[place]])!r}",
        )
        return numbers

    def annotations(self, outputs: Sequence[str], pool: Pool) -> Annotations:
        """A frame may have several rows, as long as they do not disagree."""
        values = np.column_stack([np.empty((len(self.table), 0)), *map(self.numbers, outputs)])
        rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        ids = [self.ids[row] for row in rows]
        if any(map(is_empty, ids)):
            raise DalError(f"{self.path} has numbers in a row without an id")
        by_frame = pd.DataFrame(values[rows]).groupby(locate(ids, pool.ids, pool.rows.n_rows))
        if len(clashes := by_frame.size().index[(by_frame.nunique() > 1).any(axis=1)]):
            named = pool.name_rows(clashes.to_numpy())
            raise DalError(f"{self.path} has different annotations for {named}; keep one")
        merged = by_frame.first()
        return Annotations(merged.index.to_numpy(np.int64), merged.to_numpy(np.float64))

    def typed_in(self, ignored: Collection[str] = ()) -> set[tuple[str, str, float]]:
        """The id, column and number of every cell that `dal track` did not copy into the table."""
        cells = set()
        for name in filter(self.is_numeric, set(self.candidates) - set(ignored)):
            numbers, estimates = self.numbers(name), PREDICTED.format(name)
            if estimates in self.table:
                numbers[numbers == self.numbers(estimates)] = np.nan
            rows = np.flatnonzero(~np.isnan(numbers))
            cells |= {(str(self.ids[row]), name, float(numbers[row])) for row in rows}
        return cells

    def _filled(self, name: str) -> dict[int, Any]:
        cells = enumerate(column_of(self.table, name, self.path))
        return {row: cell for row, cell in cells if not _is_left_out(cell)}


def _is_left_out(cell: Any) -> bool:
    text = str(cell).strip().lower()
    return is_empty(cell) or (is_missing(text) and "inf" not in text)


def check_output_names(outputs: Sequence[str]) -> None:
    for name in outputs:
        if not name or _NO_OUTPUT.fullmatch(name) or len(matching(name, list(outputs))) > 1:
            raise DalError(f"{name!r} cannot name an output: it is taken, or marks an estimate")
