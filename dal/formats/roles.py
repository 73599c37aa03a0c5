"""Which columns of a table are its ids, its features, and carried along."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import filterfalse

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dal.errors import DalError, DalWarning, listed
from dal.formats.columns import (
    ROW_NUMBER,
    Wanted,
    find_column,
    is_number,
    is_vector,
    matching,
    words,
)

# Names of columns that say which row this is, or what the answer is.
_NOT_A_FEATURE = re.compile(
    rf"{ROW_NUMBER}|level \d|(.* )?(ids?|idx|uid|labels?|targets?|class)"
    r"|key|category|cluster|fold|split|predicted"
    r"|(label|class) .*|y( true| pred| train| test)?"
)
# Runs of consecutive and of rising integers that are too long to be accidents.
_CONSECUTIVE_ROWS, _RISING_ROWS = 5, 20
# Beside so few numbers, a column of so many words a cell may be what was meant.
_FEW_FEATURES, _PROSE_WORDS = 10, 4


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
    others = (name for name in head.column_names if name not in keep)
    if len(features) < _FEW_FEATURES and (prose := [n for n in others if _is_prose(head[n])]):
        message = f"the texts in {listed(prose)} of {source} are not used; --text learns from them"
        warnings.warn(message, DalWarning, stacklevel=2)
    return features


def _is_prose(column: pa.ChunkedArray) -> bool:
    if column.type not in (pa.string(), pa.large_string()):
        return False
    return (pc.mean(pc.count_substring_regex(column, r"\S+")).as_py() or 0) >= _PROSE_WORDS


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
