"""Reads a workbook's sheet as CSV text, so that one set of rules finds the table in both."""

import csv
import warnings
from pathlib import Path
from typing import Any

from dal.errors import DalError, DalWarning
from dal.formats.columns import words
from dal.formats.delimited import TOP_LINES
from dal.formats.paths import reading

# A spreadsheet keeps 15 digits. A larger number is spelled so that its rounding shows.
_EXACT = 1e15


def sheet_to_csv(path: Path, target: Path, landmark: str) -> set[str]:
    """Copy the first visible sheet that has the heading `landmark`, or else that holds anything.

    Returns the headings of the columns that hold numbers stored as numbers.
    """
    rows = _chosen_sheet(path, words(landmark))
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerows(map(_text, row) for row in rows)
    numeric = {i for row in rows for i, cell in enumerate(row) if isinstance(cell, int | float)}
    return {str(row[i]).strip() for row in rows[:TOP_LINES] for i in numeric}


def _chosen_sheet(path: Path, landmark: str) -> list[list[Any]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with reading(path, CalamineError), CalamineWorkbook.from_path(path) as book:
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
        filled = [sheet for sheet in sheets if sheet.height]
        if not filled:
            raise DalError(f"{path} is empty")
        chosen = next((sheet for sheet in filled if landmark in _headings(sheet)), filled[0])
        if filled[1:]:
            message = f"{path} has several sheets; only {chosen.name!r} is read"
            warnings.warn(message, DalWarning, stacklevel=2)
        return chosen.to_python()


def _headings(sheet: Any) -> set[str]:
    rows = sheet.to_python(nrows=TOP_LINES)
    return {words(cell) for row in rows for cell in row if isinstance(cell, str)}


def _text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    if abs(cell) >= _EXACT:
        return f"{cell:.16e}"
    return str(int(cell) if cell.is_integer() else cell)
