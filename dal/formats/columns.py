"""Which columns of a table are its ids and its features."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

import numpy as np
import pyarrow as pa

from dal.errors import DalError, DalWarning, listed, nearest_hint

# What pandas calls a column without a name.
UNNAMED = "Unnamed: {}"
_ROW_NUMBER = r"|unnamed( \d+)+|index level \d+|(null dask )?index|idx|row( (no|num|number|index))?"
# Names of columns that say which row this is, or what the answer is.
_NOT_A_FEATURE = re.compile(
    rf"{_ROW_NUMBER}|level \d|(.* )?(ids?|idx|uid|labels?|targets?|class)"
    r"|key|category|cluster|fold|split|predicted"
    r"|(label|class) .*|y( true| pred| train| test)?"
)
# Runs of consecutive and of rising integers that are too long to be accidents.
_CONSECUTIVE_ROWS, _RISING_ROWS = 5, 20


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


@dataclass(frozen=True)
class Chosen:
    """The columns that a table has for each role."""

    id: str | None
    features: list[str]
    text: str | None
    keep: list[str]
    label: str | None
    # Empty in the first rows, so it is not yet known whether they hold numbers.
    unseen: list[str]

    @property
    def carried(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.keep, self.label])))

    @property
    def used(self) -> list[str]:
        names = [self.id, *self.features, *self.carried, *self.unseen]
        return [name for name in dict.fromkeys(names) if name is not None]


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
    return bool(re.fullmatch(_ROW_NUMBER, words(name)))


def find_column(name: str, names: Sequence[str], source: object, kind: str = "column") -> str:
    found = matching(name, names)
    if not found:
        hint = nearest_hint(name, names)
        raise DalError(f"{source} has no {kind} {name!r}{hint}; it has {listed(names, 8)}")
    if len(found) > 1:
        raise DalError(f"{source} has {len(found)} {kind}s called {name!r}; rename all but one")
    return found[0]


def is_vector(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field") and is_number(kind.value_type)


def is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def choose_columns(head: pa.Table, wanted: Wanted, source: object) -> Chosen:
    """From a table's first rows."""
    names = head.column_names
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DalError(f"{source} has several columns called {listed(repeated)}; rename them")

    def found(*given: str | None) -> list[str]:
        return list(dict.fromkeys(find_column(g, names, source) for g in given if g is not None))

    id_name, features = wanted.id_among(names, source), found(*wanted.features or ())
    text, label = (
        next(iter(found(name)), None) for name in (wanted.text, wanted.label_among(names))
    )
    keep = found(text, *wanted.keep)
    for role, name in (("id", id_name), ("label", label)):
        if name in features or (role == "label" and name is not None and name == text):
            raise DalError(f"column {name!r} of {source} is the {role}, so it cannot be a feature")
    if features or text:
        return Chosen(id_name, features, text, keep, label, [])
    rest = head.drop_columns(list({id_name, label} - {None}))
    features = _default_features(rest, keep, source)
    empty = [f.name for f in rest.schema if f.type == pa.null() and f.name not in keep]
    unseen = [] if is_vector(head[features[0]].type) else list(filterfalse(_has_other_role, empty))
    return Chosen(id_name, features, text, keep, label, unseen)


def _default_features(head: pa.Table, keep: list[str], source: object) -> list[str]:
    vectors = [f.name for f in head.schema if is_vector(f.type) and not _has_other_role(f.name)]
    if len(vectors) > 1:
        raise DalError(f"{source} has vectors in {listed(vectors)}; choose with --features")
    if vectors:
        return vectors
    numeric = [field.name for field in head.schema if is_number(field.type)]
    doubtful = _doubtful(head, numeric) | (set(keep) & set(numeric))
    features = [name for name in numeric if name not in doubtful]
    if not features:
        names = listed(head.column_names, 8) or "its columns"
        raise DalError(
            f"{source} has no numeric feature column among {names}; "
            "name the features with --features, or a column of texts with --text"
        )
    if doubtful:
        warnings.warn(
            f"left out {listed([n for n in numeric if n in doubtful])} of {source} as likely ids, "
            "labels or metadata; to choose the columns yourself, use --features and --id-column",
            DalWarning,
            stacklevel=2,
        )
    return features


def _doubtful(head: pa.Table, numeric: list[str]) -> set[str]:
    named = set(filter(_has_other_role, numeric))
    if matching("x", numeric):
        named -= set(matching("y", numeric))  # a coordinate
    index = (head.schema.pandas_metadata or {}).get("index_columns", [])
    named |= {i["name"] if isinstance(i, dict) else i for i in index} & set(numeric)
    counters = {name for name in numeric if _counts_rows(head[name])}
    return named | counters if len(named | counters) < len(numeric) else named


def _has_other_role(name: str) -> bool:
    return bool(_NOT_A_FEATURE.fullmatch(words(name)))


def _counts_rows(column: pa.ChunkedArray) -> bool:
    if len(column) < _CONSECUTIVE_ROWS or not pa.types.is_integer(column.type):
        return False
    values = column.to_numpy()
    rising = len(values) >= _RISING_ROWS and (values[1:] > values[:-1]).all()
    return bool(rising or (np.diff(np.sort(values)) == 1).all())
