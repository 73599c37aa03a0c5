"""Reads a table that fits in memory: labels, ids, metadata or probabilities."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dal.errors import DalError
from dal.formats.cells import as_text
from dal.formats.columns import UNNAMED, matching
from dal.formats.delimited import Layout, find_layout
from dal.formats.json_lines import json_frames
from dal.formats.numerals import is_numeral, uses_decimal_comma
from dal.formats.parquet import read_parquet
from dal.formats.paths import DELIMITED, JSON_LINES, PARQUET, WORKBOOKS, PathLike, existing, reading
from dal.formats.quotes import check_quotes
from dal.formats.sheets import sheet_to_csv
from dal.formats.spreadsheets import unguarded
from dal.formats.studio_exports import read_json
from dal.store.scratch import scratch_folder


def read_table(
    path: PathLike,
    *,
    keys: Sequence[str] = ("id", "label"),
    verbatim: bool = False,
    numbers: str | None = None,
) -> pd.DataFrame:
    """Parquet and JSON with their own types, or CSV and workbooks with every cell as text.

    The first of `keys` marks the header. Outside `keys`, decimal commas become points unless
    `verbatim`. `attrs["untyped"]` names the columns that a spreadsheet may have rewritten, and
    `attrs["separator"]` is that of a CSV file. In the column `numbers`, a NaN becomes text.
    """
    path = existing(path)
    suffix, constants = path.suffix.lower(), {"parse_constant": str} if numbers else {}
    with reading(path):
        if suffix in PARQUET or path.is_dir():
            # Arrow's types keep integers with gaps from turning into floats.
            typed = _with_nan_spelled(read_parquet(path), numbers)
            return typed.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
        if suffix in JSON_LINES:
            return pd.concat([pd.DataFrame(), *json_frames(path, **constants)], ignore_index=True)
        if suffix == ".json":
            return read_json(path, **constants)
        if suffix in WORKBOOKS:
            return _read_workbook(path, keys, verbatim)
        if suffix not in (*DELIMITED, ""):
            raise DalError(f"cannot read {path}; save it as .csv, .xlsx, .jsonl or .parquet")
        table = _read_delimited(path, keys, verbatim, path, numbers)
    table.attrs["untyped"] = list(table.columns)
    return table


def _with_nan_spelled(table: pa.Table, name: str | None) -> pa.Table:
    for index in map(table.column_names.index, matching(name, table.column_names) if name else ()):
        if pa.types.is_floating(table[index].type) and pc.any(pc.is_nan(table[index])).as_py():
            table = table.set_column(index, table.column_names[index], as_text(table[index]))
    return table


def _read_workbook(path: Path, keys: Sequence[str], verbatim: bool) -> pd.DataFrame:
    with scratch_folder() as scratch:
        numeric = sheet_to_csv(path, Path(scratch, "sheet.csv"), keys[0])
        table = _read_delimited(Path(scratch, "sheet.csv"), keys, verbatim, path)
    table.attrs["untyped"] = [name for name in table.columns if name in numeric]
    return table


def _read_delimited(
    path: Path, keys: Sequence[str], verbatim: bool, source: Path, numbers: str | None = None
) -> pd.DataFrame:
    layout = find_layout(path, keys[0], source)
    check_quotes(path, layout.separator, source)
    if numbers and layout.separator == ",":
        _check_not_split(layout, numbers, source)
    names = unguarded(pa.array(layout.first)).to_pylist()
    if not names[0] and matching(UNNAMED.format(0), keys):
        names[0] = UNNAMED.format(0)
    cells = _cells(path, layout)
    columns = [unguarded(pa.array(column)) for _, column in cells.items()]
    for column in columns[len(names) :]:
        if (filled := pc.index(pc.not_equal(column, ""), True).as_py()) >= 0:
            line = layout.separator.join(cells.iloc[filled]).rstrip(layout.separator)
            raise DalError(
                f"{source} has more cells than column names in the line {line[:60]!r}; "
                f"name every column, and quote text that holds {layout.separator!r}"
            )
    as_given = names if verbatim else [name for key in keys for name in matching(key, names)]
    kept = [
        column if name in as_given else _with_decimal_points(column, layout.separator)
        for name, column in zip(names, columns, strict=False)
        if name
    ]
    table = pa.table(kept, list(filter(None, names))).to_pandas()
    table.attrs["separator"] = layout.separator
    return table


def _check_not_split(layout: Layout, name: str, source: Path) -> None:
    """Typed into a text editor, 1,5 is two cells, and the one too many may be an empty one."""
    for index in map(layout.first.index, matching(name, layout.first)):
        for cells in (cells for cells in layout.sample if len(cells) > len(layout.first)):
            if is_numeral(number := ",".join(cells[index : index + 2])) and cells[index + 1]:
                raise DalError(
                    f"{source} has more cells than column names in the line "
                    f"{','.join(cells)[:60]!r}; if {number} is one number, write it with a point"
                )


def _cells(path: Path, layout: Layout) -> pd.DataFrame:
    """The rows below the header that are not blank."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        for _ in range(layout.second_line):
            file.readline()
        cells = pd.read_csv(
            file,
            sep=layout.separator,
            names=range(max(map(len, [layout.first, *layout.sample]))),
            dtype="str",
            na_filter=False,
            skipinitialspace=True,
        )
    return cells[(cells != "").any(axis=1)]


def _with_decimal_points(column: pa.Array, separator: str) -> pa.Array:
    sample = list(filter(None, column[:1000].to_pylist()))
    if all(map(is_numeral, sample)) and uses_decimal_comma(sample, separator):
        return pc.replace_substring_regex(column, r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$", r"\1.\2")
    return column
