"""Where the table lies in a CSV file: its separator, its header and its first rows."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from dal.errors import DalError
from dal.formats.columns import words
from dal.formats.numerals import is_numeral

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_SAMPLE_CHARACTERS = 1 << 20
_SAMPLE_LINES = 1000
# How far down a header is looked for.
TOP_LINES = 40


@dataclass(frozen=True)
class Layout:
    separator: str
    # The first row of the table, usually its header, and some of the rows below it.
    first: list[str]
    sample: list[list[str]]
    # The lines above the first row, and above the second.
    first_line: int
    second_line: int


def find_layout(path: Path, landmark: str, source: object) -> Layout:
    """The table starts at the row that has the cell `landmark`, or else at the first full row."""
    csv.field_size_limit(max(csv.field_size_limit(), _SAMPLE_CHARACTERS * 8))
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = file.readlines(_SAMPLE_CHARACTERS)[:_SAMPLE_LINES]
        lines += [file.readline(), file.readline()]  # rows can be longer than the sample
    if "\0" in lines[0]:
        raise UnicodeError
    # Below a header of one name, a comma or a semicolon is part of the text.
    alone = _lone_header(lines[:TOP_LINES], words(landmark))
    separator = _separator(lines[:TOP_LINES]) if alone is None else _NO_SEPARATOR
    rows = [row for row in _filled_rows(lines, separator) if row[1] >= (alone or 0)]
    if not rows:
        raise DalError(f"{source} is empty")
    top = [cells for cells, *_ in rows[:TOP_LINES]]
    start = _start(top, words(landmark))
    cells, first_line, second_line = rows[start]
    return Layout(separator, cells, [row[0] for row in rows[start + 1 :]], first_line, second_line)


def _lone_header(lines: list[str], landmark: str) -> int | None:
    """The line that first has the cell `landmark`, if it has no other."""
    for number, line in enumerate(lines):
        cells = [words(cell) for cell in re.split(f"[{_SEPARATORS}]", line)]
        if landmark in cells:
            return number if len(cells) == 1 else None
    return None


def _filled_rows(lines: list[str], separator: str) -> list[tuple[list[str], int, int]]:
    """Each row that is not blank, with the line where it starts and the one after its end."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line = [], 0
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            rows.append((cells, line, reader.line_num))
        line = reader.line_num
    return rows


def _separator(lines: list[str]) -> str:
    """The one that cuts most lines into the same number of cells."""
    # Without quoted text, which may hold any separator.
    bare = re.sub(r'"[^"]*"', "", "".join(lines)).splitlines()

    def agreement(separator: str) -> tuple[int, bool]:
        counts = Counter(line.count(separator) for line in bare if separator in line)
        # A comma loses a tie: beside another separator it is a decimal mark.
        return max(counts.values(), default=0), separator != ","

    best = max(_SEPARATORS, key=agreement)
    if agreement(best)[0] > 1 or best in "".join(bare[:1]):
        return best
    cells = "".join(bare[:1]).split()
    return " " if cells[1:] and all(map(is_numeral, cells)) else ","  # as numpy.savetxt writes


def _start(rows: list[list[str]], landmark: str) -> int:
    filled = [list(filter(None, cells)) for cells in rows]
    usual = Counter(map(len, filled[::-1])).most_common(1)[0][0]

    def is_title(index: int) -> bool:
        # pandas leaves the name of its index empty, and a row of numbers may have gaps.
        short = len(filled[index]) + (not rows[index][0]) < usual
        return short and not all(map(is_numeral, filled[index]))

    first_full = next(index for index in range(len(rows)) if not is_title(index))
    for index, cells in enumerate(filled):
        # Further down, `landmark` may be a value: ID is also a state and a language.
        like_names = len(cells) > 1 and not any(map(is_numeral, cells))
        if landmark in map(words, cells) and (index <= first_full or like_names):
            return index
    return first_full
