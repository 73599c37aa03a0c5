"""Lists of ids and of classes: one a line, a column of a table, or any iterable."""

import os
from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

from dal.errors import DalError
from dal.formats.cells import is_empty
from dal.formats.classes import harmonise, to_python
from dal.formats.columns import matching
from dal.formats.delimited import find_layout
from dal.formats.labels import column_of
from dal.formats.paths import DELIMITED, existing, reading
from dal.formats.spreadsheets import unguarded
from dal.formats.studio_exports import TASK_ID
from dal.formats.tables import read_table

_CLASS_HEADINGS = ("class", "label", "classes", "labels")


def read_ids(source: Any, *, id_column: str = "id") -> list[Any]:
    if isinstance(source, str | os.PathLike):
        values = _ids_in_file(source, id_column)
    elif isinstance(source, pd.DataFrame):
        values = column_of(source, id_column, "the table of ids")
    elif isinstance(source, Iterable):
        values = list(source)
    else:
        raise DalError(f"ids must be a list or a file's path, not {source!r}")
    return [to_python(value) for value in values if not is_empty(value)]


def read_classes(source: Any) -> list[Any]:
    """The distinct classes, in the order given."""
    values = _classes_in_file(source) if isinstance(source, str | os.PathLike) else source
    classes = list(dict.fromkeys(harmonise(value for value in values if not is_empty(value))))
    if not classes:
        raise DalError("--classes names no class")
    return classes


def _ids_in_file(source: Any, id_column: str) -> list[Any]:
    path = existing(source)
    with reading(path):
        if path.suffix.lower() in (*DELIMITED, ""):
            header = find_layout(path, id_column, path).first
            if len(header) == 1 and id_column == "id":
                lines = list(filter(None, _lines(path)))  # further down, the word id is an id
                return lines[1:] if matching(id_column, lines[:1]) else lines
    table = read_table(path, keys=(id_column, TASK_ID))
    return column_of(table, TASK_ID if TASK_ID in table else id_column, path)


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


def _lines(path: Any) -> list[str]:
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    return unguarded(pa.array([line.strip().strip('"') for line in lines])).to_pylist()
