"""The one rule for when two labels name the same class."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dal.errors import DalError, DalWarning, listed, nearest_hint
from dal.limits import check_limit

Label = str | int | float | bool


class Menu(NamedTuple):
    """The classes that a labeller is offered. It is closed if they were declared.

    If the labels are `numeric`, it has no classes.
    """

    classes: Sequence[Label] = ()
    closed: bool = False
    numeric: bool = False


class UndeclaredError(DalError):
    label: Label


def harmonise(
    labels: Iterable[Any], known_classes: Iterable[Label] = (), closed: bool = False
) -> list[Any]:
    """Each label as the class that it names: a known class, or else its first spelling here."""
    # 1, 1.0 and True are equal as keys, but are spelled differently.
    given = [(type(label), label) for label in map(_checked, labels)]
    distinct = dict.fromkeys(given)
    classes = _Classes(known_classes, {spelling(label) for _, label in distinct}, closed)
    named = {key: classes.named_by(key[1]) for key in distinct}
    return [named[key] for key in given]


def spelling(label: Any) -> str:
    """A label's text, without the differences that nobody can see."""
    return _tidied(str(label))


@lru_cache(maxsize=16_384)
def _tidied(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def plainest(label: Any) -> str:
    """One spelling for 2 and pandas' 2.0, and for True and a spreadsheet's TRUE."""
    text = spelling(label)
    if text.lower() in ("true", "false"):
        return text.lower()
    return text[:-2] if re.fullmatch(r"-?(0|[1-9]\d*)\.0", text) else text


def to_python(value: Any) -> Any:
    if isinstance(value, np.generic):
        # By way of its text, so that a float32 0.1 stays 0.1.
        return float(str(value)) if isinstance(value, np.floating) else value.item()
    return value.as_py() if isinstance(value, pa.Scalar) else value


class _Classes:
    def __init__(self, known: Iterable[Label], spellings_given: set[str], closed: bool) -> None:
        self._by_text = {spelling(name): name for name in known}
        self._by_likeness = {_likeness(name): name for name in self._by_text.values()}
        self._by_value = {name: name for name in self._by_text.values()}
        self._spellings_given, self._closed = spellings_given, closed

    def named_by(self, label: Label) -> Label:
        text = spelling(label)
        if text in self._by_text:
            return self._by_text[text]
        if label in self._by_value:
            return self._by_value[label]
        twin = self._by_likeness.get(_likeness(label))
        if twin is not None:
            # A value that is no text has no spelling to keep, but 007 is a code and not a number.
            both_text = isinstance(twin, str) and isinstance(label, str)
            if not both_text and not re.match(r"0\d", text):
                return twin
            if plainest(twin) == plainest(text) and spelling(twin) not in self._spellings_given:
                message = f"{label!r} is recorded as {twin!r}, of which it is another spelling"
                warnings.warn(message, DalWarning, stacklevel=2)
                return twin
        if self._closed:
            raise self._undeclared(label, twin)
        if twin is not None:
            self._check_distinct(label, twin)
        check_limit("classes", len(self._by_text) + 1)
        name = label.strip() if isinstance(label, str) else label
        self._by_text[text] = self._by_value[name] = self._by_likeness[_likeness(label)] = name
        return name

    def _undeclared(self, label: Label, twin: Label | None) -> UndeclaredError:
        hint = nearest_hint(label, self._by_text) if twin is None else f" (did you mean {twin!r}?)"
        hint = hint or f" ({listed(self._by_text, 8)})"
        error = UndeclaredError(f"{label!r} is not one of the declared classes{hint}")
        error.label = label
        return error

    def _check_distinct(self, label: Label, twin: Label) -> None:
        if isinstance(_likeness(label), str):
            raise DalError(
                f"the labels {label!r} and {twin!r} differ only in case or a full stop; "
                "spell them alike, or give different classes clearly different names"
            )
        # A spreadsheet respells every number, so two spellings in one file are meant.
        if spelling(twin) not in self._spellings_given:
            raise DalError(
                f"the label {label!r} looks like the class {twin!r} as a spreadsheet or pandas "
                "rewrites it; spell them alike, or use both in one file if they are two classes"
            )
        message = f"the labels {twin!r} and {label!r} are the same number, but are two classes"
        warnings.warn(message, DalWarning, stacklevel=2)


def _likeness(label: Label) -> str | Decimal:
    text = unicodedata.normalize("NFKC", spelling(label)).casefold().removesuffix(".")
    if re.fullmatch(r"[-+]?\d+(\.\d+)?(e[-+]?\d{1,3})?", text):
        return Decimal(text)
    return text


def _checked(label: Any) -> Label:
    label = to_python(label)
    if not isinstance(label, Label) or label != label or not str(label).strip():
        raise DalError(f"a label must be a text, a number or a boolean, not {label!r:.60}")
    return label
