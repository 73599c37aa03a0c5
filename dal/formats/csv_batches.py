"""A pool's CSV file as a stream of batches of text."""

import re
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dal.errors import DalError
from dal.formats.columns import UNNAMED, Wanted, matching
from dal.formats.delimited import Layout, find_layout
from dal.formats.numerals import is_missing, is_numeral, mostly_numeric, uses_decimal_comma
from dal.formats.paths import NoRowsError
from dal.formats.pool import LeftOut
from dal.formats.quotes import check_quotes

_BATCH_BYTES = 8 << 20
# The cells, over all columns, from which the kinds of the columns are told.
_SAMPLE_CELLS = 30_000


class CsvPool:
    def __init__(self, path: Path, wanted: Wanted, source: Path) -> None:
        layout = find_layout(path, wanted.landmark, source)
        check_quotes(path, layout.separator, source)
        self._path, self._wanted = path, wanted
        self.source, self.separator = source, layout.separator
        self.left_out: list[LeftOut] = []
        has_header = _has_header(layout, wanted.landmark, source)
        rows = layout.sample if has_header else [layout.first, *layout.sample]
        if not rows:
            raise NoRowsError(f"{source} has a header but no rows")
        self._skipped = layout.second_line if has_header else layout.first_line
        self.names = _names(layout.first if has_header else None, rows)
        rows = rows[: max(20, _SAMPLE_CELLS // len(self.names))]
        cells = [[row[i] if i < len(row) else "" for row in rows] for i in range(len(self.names))]
        self._cells = dict(zip(self.names, cells, strict=True))

    def head(self) -> pa.Table:
        """A stand-in for the first rows that has the columns' types, and any integers and texts."""
        return pa.table([_typed(self._cells[name]) for name in self.names], self.names)

    def decimal_comma(self, names: list[str]) -> bool:
        return uses_decimal_comma([c for name in names for c in self._cells[name]], self.separator)

    def batches(self, has_ids: bool) -> Iterator[pa.RecordBatch]:
        """The rows that are not blank. Without ids, a blank one between others has a position."""
        n_rows, held = 0, list[pa.RecordBatch]()
        for batch in self._raw_batches(skip_uneven=has_ids and self._wanted.skip_invalid):
            if len(self.names) == 1 and self._path == self.source:  # in a workbook it is a cell
                batch = batch.filter(pc.invert(pc.utf8_is_space(batch[0])))
            blank = _blank_rows(batch)
            if has_ids:
                yield batch.filter(pa.array(~blank)) if blank.any() else batch
                continue
            end = len(batch) if len(self.names) == 1 and self._wanted.text else _end(blank)
            if end:
                gaps = np.flatnonzero(blank[:end])
                if any(map(len, held)) or len(gaps):
                    self._check_gap(n_rows if any(map(len, held)) else n_rows + gaps[0])
                yield from [*held, batch[:end]]
                n_rows, held = n_rows + sum(map(len, held)) + end, []
            held.append(batch[end:])

    def _check_gap(self, row: int) -> None:
        if not (self._wanted.text or self._wanted.skip_invalid):
            raise DalError(
                f"{self.source} has only empty cells in row {row} (counting from 0); "
                "delete that line or add an id column"
            )

    def _raw_batches(self, skip_uneven: bool) -> Iterator[pa.RecordBatch]:
        uneven: list[Any] = []

        def skip_if_blank(row: Any) -> str:
            if not row.text.replace(self.separator, "").strip():
                return "skip"
            if skip_uneven:
                cause = f"{row.actual_columns} cells in the line that starts {row.text[:40]!r}"
                self.left_out.append(LeftOut(None, None, cause))
                return "skip"
            uneven.append(row)
            return "error"

        try:
            yield from self._reader(skip_if_blank)
        except pa.ArrowInvalid:
            if not uneven:
                raise
            raise DalError(
                f"{self.source} has {len(self.names)} columns, but {uneven[0].actual_columns} "
                f"in the line that starts {uneven[0].text[:40]!r}"
            ) from None

    def _reader(self, on_uneven_row: Any) -> Any:
        return pyarrow.csv.open_csv(
            self._path,
            pyarrow.csv.ReadOptions(
                skip_rows=self._skipped, column_names=self.names, block_size=_BATCH_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, invalid_row_handler=on_uneven_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string())),
        )


def _has_header(layout: Layout, landmark: str, path: Path) -> bool:
    first, second = layout.first, next(iter(layout.sample), [])
    numerals = [cell for cell in first if is_numeral(cell)]
    if not numerals or matching(landmark, first):
        return True
    if numerals == [str(index) for index in range(len(numerals))]:  # as pandas names columns
        return True
    above_numbers = [a for a, b in zip(first, second, strict=False) if is_numeral(b)]
    if any(not is_numeral(cell) and not is_missing(cell) for cell in above_numbers):
        return True
    if all(is_numeral(cell) or is_missing(cell) for cell in first):
        # Whole numbers above fractions may well be names, such as years or wavelengths.
        whole = [all(cell.isdigit() for cell in row if cell) for row in (first, second)]
        if whole != [True, False]:
            return False
    raise DalError(
        f"cannot tell whether line {layout.first_line + 1} of {path} is a header or "
        "a row; give every column a name that is not a number"
    )


def _names(header: list[str] | None, rows: list[list[str]]) -> list[str]:
    if header is None:
        return [str(index) for index in range(len(rows[0]))]
    # Separators that end the header alone, or the rows alone, hold nothing.
    width = len(rows[0])
    if not any(header[width:]) and not any(rows[0][len(header) :]):
        header = (header + [""] * width)[:width]
    return [name or UNNAMED.format(index) for index, name in enumerate(header)]


def _typed(cells: list[str]) -> pa.Array:
    if all(re.fullmatch(r"\d{1,18}", cell, re.ASCII) for cell in cells):
        return pa.array(map(int, cells), pa.int64())
    if 2 * sum(bool(re.match(r"\[\s*(np\.\w+\()?[-+]?\d", cell)) for cell in cells) >= len(cells):
        return pa.nulls(len(cells), pa.list_(pa.float64()))
    if mostly_numeric(cells):
        return pa.nulls(len(cells), pa.float64())
    return pa.nulls(len(cells)) if all(map(is_missing, cells)) else pa.array(cells, pa.string())


def _end(blank: np.ndarray) -> int:
    """The number of rows up to the last that is not blank."""
    return 0 if blank.all() else len(blank) - int(blank[::-1].argmin())


def _blank_rows(batch: pa.RecordBatch) -> np.ndarray:
    def blank(column: pa.Array) -> pa.Array:
        return pc.equal(pc.utf8_trim_whitespace(column), "")

    if not pc.any(blank(batch.column(0))).as_py():
        return np.zeros(len(batch), bool)
    return reduce(pc.and_, map(blank, batch.columns)).to_numpy(zero_copy_only=False)
