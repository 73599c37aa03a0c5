"""A table of annotations: a column of ids, and a column of numbers for each output."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.formats.cells import is_empty
from dal.formats.columns import matching
from dal.formats.ids import locate
from dal.formats.labels import column_of
from dal.formats.numerals import is_missing, mostly_numeric
from dal.formats.numeric_labels import as_numbers
from dal.formats.pool import Pool
from dal.formats.tables import read_table

PREDICTED, STD = "predicted_{}", "std_{}"
# What `dal track` writes beside the annotations, and what pandas calls its index.
_NO_OUTPUT = re.compile(r"id|rank|std(_.*)?|predicted(_.*)?|unnamed: \d+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class AnnotationTable:
    path: str
    table: pd.DataFrame
    # The columns that may be the ids'.
    id_columns: list[str]

    @classmethod
    def read(cls, path: str, pool_ids: str | None) -> Self:
        """The ids are under `id`, or else under the pool's name for them, or `frame`."""
        headings = ("id", pool_ids or "id", "frame")
        table = read_table(path, keys=headings, verbatim=True)
        names = [str(name) for name in table.columns]
        found = list(dict.fromkeys(name for one in headings for name in matching(one, names)))
        written_by_us = {"id", "std", "rank"} <= set(names)  # and `frame` is then a kept column
        return cls(path, table, ["id"] if written_by_us else found)

    @cached_property
    def ids(self) -> list[Any]:
        """Beside `frame`, an `id` may well number the annotations or the objects."""
        first, *others = self.id_columns or ["id"]
        ids = column_of(self.table, first, self.path)
        for other in others:
            if list(map(str, column_of(self.table, other, self.path))) != list(map(str, ids)):
                raise DalError(
                    f"{self.path} has both {first!r} and {other!r}, which differ; "
                    "keep only the one that has the pool's ids"
                )
        return ids

    @property
    def candidates(self) -> list[str]:
        """The columns that may hold a person's numbers."""
        names = [str(name) for name in self.table.columns if name not in self.id_columns]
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

    def annotations(self, outputs: Sequence[str], pool: Pool) -> tuple[np.ndarray, np.ndarray]:
        """The sorted frames, and their outputs. Rows of one frame must not disagree."""
        values = np.column_stack([np.empty((len(self.table), 0)), *map(self.numbers, outputs)])
        rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        ids = list(map(self.ids.__getitem__, rows))
        if any(map(is_empty, ids)):
            raise DalError(f"{self.path} has numbers in a row without an id")
        by_frame = pd.DataFrame(values[rows]).groupby(locate(ids, pool.ids, pool.rows.n_rows))
        if len(clashes := by_frame.size().index[(by_frame.nunique() > 1).any(axis=1)]):
            named = pool.name_rows(clashes.to_numpy())
            raise DalError(f"{self.path} has different annotations for {named}; keep one")
        merged = by_frame.first()
        return merged.index.to_numpy(np.int64), merged.to_numpy(np.float64)

    def lacking_from(
        self, saved: dict[tuple[str, str], float], ignored: Collection[str]
    ) -> Iterator[tuple[str, str]]:
        """The id and column of each number that `saved` neither has nor corrects.

        Only a number that `dal track` copied into this table may have been corrected elsewhere.
        """
        for name in self.candidates:
            tracked = (estimates := PREDICTED.format(name)) in self.table
            if not tracked and (name in ignored or not self.is_numeric(name)):
                continue
            numbers = self.numbers(name)
            copies = self.numbers(estimates) if tracked else numbers * np.nan
            for row in np.flatnonzero(~np.isnan(numbers)):
                cell = str(self.ids[row]), name
                if cell not in saved or numbers[row] not in (saved[cell], copies[row]):
                    yield cell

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
