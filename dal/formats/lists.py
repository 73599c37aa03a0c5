"""Lists of ids and of classes: one a line, a column of a table, or any iterable."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from dal.errors import DalError
from dal.formats.cells import is_empty
from dal.formats.classes import harmonise, to_python
from dal.formats.columns import matching
from dal.formats.delimited import find_layout
from dal.formats.labels import column_of
from dal.formats.paths import DELIMITED, existing, is_path, reading
from dal.formats.spreadsheets import unguarded
from dal.formats.studio_exports import TASK_ID
from dal.formats.tables import read_table

_CLASS_HEADINGS = ("class", "label", "classes", "labels")
# A number as numpy.savetxt writes it.
_SAVETXT = re.compile(r"\d\.\d{18}e\+\d\d")


class Ids(NamedTuple):
    values: list[Any]
    # Whether they stood in cells that a spreadsheet may have read as numbers.
    untyped: bool = False


def read_ids(source: Any) -> Ids:
    untyped = False
    if is_path(source):
        source, untyped = _ids_in_file(existing(source))
    elif isinstance(source, pd.DataFrame):
        source = column_of(source, "id", "the table of ids")
    return Ids([to_python(value) for value in _filled(source, "ids")], untyped)


def read_classes(source: Any) -> list[Any]:
    """The distinct classes, in the order given."""
    values = _classes_in_file(source) if is_path(source) else source
    classes = list(dict.fromkeys(harmonise(_filled(values, "classes"))))
    if not classes:
        raise DalError("--classes names no class")
    return classes


def _filled(values: Any, what: str) -> list[Any]:
    if not isinstance(values, Iterable):
        raise DalError(f"{what} must be a list or a file's path, not {values!r}")
    return [value for value in values if not is_empty(value)]


def _ids_in_file(path: Path) -> Ids:
    suffix = path.suffix.lower()
    with reading(path):
        if suffix == ".npy":
            return Ids(np.load(path).tolist())
        if suffix in (*DELIMITED, "") and len(find_layout(path, "id", path).first) == 1:
            lines = list(filter(None, _lines(path)))
            if all(map(_SAVETXT.fullmatch, lines)):
                return Ids(list(map(float, lines)))
            # Further down, the word id is an id.
            return Ids(lines[len(matching("id", lines[:1])) :], suffix in (".csv", ".tsv"))
    table = read_table(path, keys=("id", TASK_ID))
    column = TASK_ID if TASK_ID in table else "id"
    untyped = matching(column, table.attrs.get("untyped", []))
    return Ids(column_of(table, column, path), bool(untyped))


def _classes_in_file(source: Any) -> list[Any]:
    path = existing(source)
    if path.suffix.lower() in (".txt", ""):
        return _lines(path)
    for heading in _CLASS_HEADINGS:
        table = read_table(path, keys=[heading], verbatim=True)
        if matching(heading, list(table.columns)):
            return column_of(table, heading, path)
    if table.shape[1] != 1:
        raise DalError(f"{path} has no column 'class'; or give a .txt file with one class a line")
    return [*table.columns, *table.iloc[:, 0]]


def _lines(path: Path) -> list[str]:
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    return unguarded(pa.array([_unquoted(line.strip()) for line in lines])).to_pylist()


def _unquoted(line: str) -> str:
    """As a spreadsheet quotes a cell. The quote in 27" is part of the name."""
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', line)
    return quoted[1].replace('""', '"') if quoted else line
