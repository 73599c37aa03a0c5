"""Writes a table as an .xlsx workbook that is pleasant to label in."""

from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from dal.errors import DalError
from dal.formats.cells import as_text
from dal.formats.classes import Menu
from dal.formats.numeric_labels import LARGEST

MOST_ROWS = 1_048_575
_NAMES = ("id", "label", "predicted", "current")
_ESTIMATES = ("gain", "confidence", "novelty")
_WIDEST, _LABEL_WIDTH = 70, 18
_LINE_POINTS, _MOST_LINES = 15, 27
# A spreadsheet keeps 15 digits of a number.
_EXACT = 10**15


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, and some take 17."""

    def __format__(self, _: str) -> str:
        return repr(self).upper()


def check_fits(n_rows: int) -> None:
    if n_rows > MOST_ROWS:
        raise DalError(f"a workbook holds {MOST_ROWS:,} rows, not {n_rows:,}; use .csv or .parquet")


def write_workbook(table: pa.Table, file: IO[bytes], menu: Menu) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    check_fits(len(table))
    names = table.column_names
    columns = [_storable(name, table[name], menu) for name in names]
    book = Workbook(file, {"constant_memory": True, "nan_inf_to_errors": True})
    sheet = book.add_worksheet("rows")
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        _lay_out(book, sheet, index, name, column, menu)
    heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#EEEEEE"})
    for index, name in enumerate(names):
        _write_text(sheet, 0, index, name, heading)
    sheet.freeze_panes(1, 2 if names[1:2] == ["label"] else 0)
    _write_rows(sheet, pa.table(columns, names))
    if "label" in names and menu.classes and len(table):
        _add_drop_down(book, sheet, names.index("label"), len(table), menu)
    if "label" in names and menu.numeric and len(table):
        _allow_numbers(sheet, names.index("label"), len(table))
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _storable(name: str, column: pa.ChunkedArray, menu: Menu) -> pa.ChunkedArray:
    if name in (_NAMES[:1] if menu.numeric else _NAMES):
        texts = pa.array([None if v is None else str(v) for v in column.to_pylist()], pa.string())
        # Reading removes the apostrophe that guards a formula in CSV, so a real one is doubled.
        return pc.replace_substring_regex(texts, r"^('+\s*[-=+@])", r"'\1")
    if pa.types.is_integer(column.type):
        extremes = pc.min_max(column).as_py().values()
        return column if all(abs(value or 0) < _EXACT for value in extremes) else as_text(column)
    is_plain = pa.types.is_floating(column.type) or pa.types.is_boolean(column.type)
    return column if is_plain else as_text(column)


def _lay_out(book: Any, sheet: Any, index: int, name: str, column: Any, menu: Menu) -> None:
    """The text format keeps a typed 007 from becoming 7."""
    style: dict[str, Any] = {"valign": "top"}
    width = len(name)
    if column.type == pa.string():
        width = max(width, pc.max(pc.utf8_length(column)).as_py() or 0)
        style |= {"num_format": "@"} if name in _NAMES else {"text_wrap": True}
    elif name in _ESTIMATES and not menu.numeric:  # a number may be in any unit
        style, width = style | {"num_format": "0.000"}, max(width, 7)
    else:
        width = max(width, 4 if name == "rank" else 12)
    if name == "label":
        width = max(width, _LABEL_WIDTH, *(len(str(label)) for label in menu.classes))
    hidden = name != "label" and column.null_count == len(column) > 0
    sheet.set_column(
        index, index, min(width, _WIDEST) + 2, book.add_format(style), {"hidden": hidden}
    )


def _write_rows(sheet: Any, table: pa.Table) -> None:
    row = 0
    for batch in table.to_batches(max_chunksize=8192):
        for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            row += 1
            if (lines := max(_lines(v) if isinstance(v, str) else 1 for v in values)) > 1:
                sheet.set_row(row, _LINE_POINTS * lines)  # LibreOffice would not fit it on opening
            for index, value in enumerate(values):
                if isinstance(value, str):
                    _write_text(sheet, row, index, value)
                elif isinstance(value, float):
                    sheet.write_number(row, index, _Exact(value))
                elif value is not None:
                    sheet.write(row, index, value)


def _lines(text: str) -> int:
    return min(_MOST_LINES, sum(len(line) // _WIDEST + 1 for line in text.split("\n")))


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)


def _allow_numbers(sheet: Any, column: int, n_rows: int) -> None:
    rule = {
        "validate": "decimal",
        "criteria": "between",
        "minimum": -LARGEST,
        "maximum": LARGEST,
        "error_message": "Type a number without units, or leave the cell empty.",
    }
    sheet.data_validation(1, column, n_rows, column, rule)


def _add_drop_down(book: Any, sheet: Any, column: int, n_rows: int, menu: Menu) -> None:
    # On a sheet, as a list inside the rule is limited to 255 characters and splits at commas.
    listing = book.add_worksheet("classes")
    for row, name in enumerate(menu.classes):
        _write_text(listing, row, 0, str(name))
    listing.hide()
    rule = {
        "validate": "list",
        "source": f"=classes!$A$1:$A${len(menu.classes)}",
        "show_error": menu.closed,
        "error_message": "Choose one of the study's classes, or leave the cell empty.",
    }
    sheet.data_validation(1, column, n_rows, column, rule)
