"""Columns: the names that the user gives, how those match a table's, and their kinds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from dal.errors import DalError, listed, nearest_hint

# What pandas calls a column without a name.
UNNAMED = "Unnamed: {}"
ROW_NUMBER = r"|unnamed( \d+)+|index level \d+|(null dask )?index|idx|row( (no|num|number|index))?"


@dataclass(frozen=True)
class Wanted:
    """The columns that the user named, and whether to leave bad rows out."""

    id_column: str | None = None
    features: list[str] | None = None
    text: str | None = None
    keep: list[str] = field(default_factory=list)
    label_column: str | None = None
    skip_invalid: bool = False
    labels_optional: bool = False
    # Whether there is metadata, and whether it can give the ids that an array lacks.
    metadata_beside: bool = False
    ids_beside: bool = False

    def __post_init__(self) -> None:
        if self.features == []:
            raise DalError("--features names no column")
        if self.features and self.text is not None:
            raise DalError("give either --text or --features; the features come from one of them")

    @property
    def landmark(self) -> str:
        """A name by which the header can be told from the lines above it."""
        return self.text or self.id_column or "id"

    def refuse_names(self, source: object) -> None:
        options = ["features", "text", "id_column", "keep"]
        for option in options if self.labels_optional else [*options, "label_column"]:
            if getattr(self, option) and not (option == "id_column" and self.ids_beside):
                looked = self.metadata_beside and option not in ("features", "text")
                raise DalError(
                    f"{source} is an array without named columns, "
                    f"so --{option.replace('_', '-')} cannot apply"
                    + (f", and the metadata has no {getattr(self, option)!r}" if looked else "")
                )

    def id_among(self, names: list[str], source: object, kind: str = "column") -> str | None:
        if self.id_column is None and not matching("id", names):
            return None
        return find_column("id" if self.id_column is None else self.id_column, names, source, kind)

    def label_among(self, names: list[str]) -> str | None:
        lacking = self.labels_optional and not matching(self.label_column or "", names)
        return None if lacking else self.label_column


def as_names(given: str | Sequence[Any]) -> list[str]:
    return [given] if isinstance(given, str) else [str(name) for name in given]


def words(name: str) -> str:
    """A column's name without case or punctuation: `User_ID` and `userId` give `user id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).casefold()


def matching(name: str, names: Sequence[str]) -> list[str]:
    """The columns of that name, or failing that, of that name spelled another way."""
    if name in names:
        return [name] * names.count(name)
    return [other for other in names if words(other) == words(name)]


def is_row_number(name: str) -> bool:
    """Whether a column's name says that it only counts rows, as pandas' unnamed index does."""
    return bool(re.fullmatch(ROW_NUMBER, words(name)))


def find_column(name: str, names: Sequence[str], source: object, kind: str = "column") -> str:
    found = matching(name, names)
    if not found:
        hint = nearest_hint(name, names)
        raise DalError(f"{source} has no {kind} {name!r}{hint}; it has {listed(names, 8)}")
    if len(found) > 1:
        raise DalError(f"{source} has {len(found)} {kind}s called {name!r}; rename all but one")
    return found[0]


def with_id_column(frame: pd.DataFrame, id_column: str | None) -> pd.DataFrame:
    """With texts for names, and with the ids as a column if they were in the index."""
    frame, name = frame.set_axis(list(map(str, frame.columns)), axis=1), id_column or "id"
    levels = [] if matching(name, list(frame)) else list(map(str, frame.index.names))
    if found := matching(name, levels):
        return frame.rename_axis(levels).reset_index(found[0])
    return frame


def is_vector(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field") and is_number(kind.value_type)


def is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)
