"""People's answers, and lists of ids."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from dal.errors import DalError, listed
from dal.formats.classes import spelling, to_python
from dal.formats.columns import find_column, matching
from dal.formats.delimited import find_layout
from dal.formats.paths import PARQUET, existing, reading
from dal.formats.spreadsheets import unguarded
from dal.formats.tables import read_table


def read_labels(source: Any, *, id_column: str = "id", label_column: str = "label") -> pd.DataFrame:
    """The columns `id` and `label`, with one row for each id that has a label."""
    name = source if isinstance(source, str | os.PathLike) else "the table of labels"
    answers: dict[str, tuple[Any, Any]] = {}
    clashes: dict[str, str] = {}
    for key, label in _pairs(source, id_column, label_column, name):
        if _is_empty(label):
            continue
        if _is_empty(key):
            raise DalError(f"{name} has the label {label!r} in a row without an id")
        key, label = to_python(key), to_python(label)
        earlier = answers.setdefault(str(key), (key, label))[1]
        if earlier is not label and spelling(earlier) != spelling(label):
            clashes.setdefault(str(key), f"{earlier!r} and {label!r}")
    if clashes:
        raise DalError(
            f"{name} has different labels for the id{'s' * (len(clashes) > 1)} {listed(clashes)} "
            f"({next(iter(clashes.values()))}); keep one label for each id"
        )
    return pd.DataFrame(list(answers.values()), columns=["id", "label"], dtype=object)


def read_ids(source: Any, *, id_column: str = "id") -> list[Any]:
    """The ids in a table, in a file with one id a line, or in any iterable."""
    if isinstance(source, str | os.PathLike):
        values = _ids_in_file(source, id_column)
    elif isinstance(source, pd.DataFrame):
        values = _id_values(source, id_column, "the table of ids")
    elif isinstance(source, Iterable):
        values = list(source)
    else:
        raise DalError(f"ids must be a list or a file's path, not {source!r}")
    return [to_python(value) for value in values if not _is_empty(value)]


def _pairs(source: Any, id_column: str, label_column: str, name: object) -> Iterable[Any]:
    if isinstance(source, Mapping | pd.Series):
        return source.items()
    if isinstance(source, str | os.PathLike):
        source = read_table(source, keys=(id_column, label_column))
    if not isinstance(source, pd.DataFrame):
        raise DalError(
            "labels must be a mapping from id to label, a Series, a DataFrame or a file's path, "
            f"not {type(source).__name__}"
        )
    ids = _id_values(source, id_column, name)
    return zip(ids, _values(source, label_column, name), strict=True)


def _id_values(table: pd.DataFrame, id_column: str, name: object) -> list[Any]:
    if table.index.name == id_column and id_column not in table:
        return table.index.tolist()
    return _values(table, id_column, name)


def _values(table: pd.DataFrame, column: str, name: object) -> list[Any]:
    names = [str(other) for other in table.columns]
    return table.iloc[:, names.index(find_column(str(column), names, name))].tolist()


def _ids_in_file(source: Any, id_column: str) -> list[Any]:
    path = existing(source)
    with reading(path):
        if path.suffix.lower() not in PARQUET:
            header = find_layout(path, id_column, path).first
            if len(header) == 1 and id_column == "id" and not matching(id_column, header):
                lines = path.read_text(encoding="utf-8-sig").split("\n")
                return unguarded(pa.array([line.strip().strip('"') for line in lines])).to_pylist()
    return _values(read_table(path, keys=(id_column,)), id_column, path)


def _is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True
