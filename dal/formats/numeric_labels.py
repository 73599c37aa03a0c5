"""Labels that are numbers: how they are read, and when two of them are the same."""

import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from dal.errors import DalError
from dal.formats.classes import to_python

Number = int | float

_OTHER_MARK = {".": ",", ",": "."}
# A number with each decimal mark. The other mark, a space or an apostrophe may group thousands.
_WITH_MARK = {
    mark: re.compile(
        rf"([-+]?)([1-9]\d?\d?([{other} '’])\d{{3}}(?:\3\d{{3}})*|\d+|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}
# The squares of labels, and their sums, must not overflow.
LARGEST = 1e150
_LONGEST_TEXT = 400


def as_numbers(
    labels: Sequence[Any], separator: str, source: object, row_of: Callable[[int], str]
) -> list[Number]:
    """One column's labels as finite numbers. `separator` is that of their file, if it has one."""
    options = [readings(label) for label in labels]
    settled = _settled(labels, options, separator)
    numbers = []
    for place, (label, found) in enumerate(zip(labels, options, strict=True)):
        possible = set(found.values())
        if len(possible) > 1 and (mark := settled.get("," if "," in label else ".")):
            possible = {found[mark]}
        if fault := _fault(label, possible):
            shown = repr(to_python(label))[:60]
            raise DalError(f"{source} has the label {shown} for {row_of(place)}, {fault}")
        numbers.append(possible.pop())
    return numbers


def readings(label: Any) -> dict[str, Number]:
    """What a label means under each decimal mark that it allows."""
    label = to_python(label)
    if isinstance(label, Number) and not isinstance(label, bool):
        return dict.fromkeys(_WITH_MARK, label)
    if isinstance(label, Decimal):
        return readings(float(label))
    if not isinstance(label, str) or len(label) > _LONGEST_TEXT:
        return {}
    text = " ".join(label.replace("−", "-").split())
    matches = {mark: pattern.fullmatch(text) for mark, pattern in _WITH_MARK.items()}
    return {mark: _value(*match.groups("")) for mark, match in matches.items() if match}


def is_copy(given: Number, known: Number) -> bool:
    """Whether `given` is `known` as a spreadsheet saves it: cut to 15 digits, or as shown."""
    # Excel's General format has eleven characters, and a CSV file gets no more.
    size = abs(known)
    shown = f"{known:.5e}" if not 1e-4 <= size < 1e11 else f"{known:.{_decimals(size)}f}"
    return math.isclose(given, known, rel_tol=1e-14) or given == float(shown)


def _decimals(size: Number) -> int:
    return max(0, 10 - len(str(int(size))))


def _value(sign: str, whole: str, grouping: str, fraction: str, exponent: str) -> Number:
    digits = sign + whole.replace(grouping, "")
    rest = fraction.replace(",", ".") + exponent
    return float(digits + rest) if rest else int(digits)


def _settled(
    labels: Sequence[Any], options: list[dict[str, Number]], separator: str
) -> dict[str, str]:
    """For the mark in a cell such as 1,234: the decimal mark to read it with, if that is known.

    2.5 elsewhere in the column settles 1.234, but not 1,234, as people mix the two habits. It
    takes a cell such as 1,234.5 to show that a mark groups thousands.
    """
    cells = zip(labels, options, strict=True)
    telling = [(label, mark) for label, found in cells if len(found) == 1 for mark in found]
    decimal = {mark for _, mark in telling} or {"," if separator == ";" else "."}
    if len(decimal) > 1:
        return {}
    (mark,) = decimal
    grouped = any(_OTHER_MARK[mark] in label for label, _ in telling)
    return dict.fromkeys(_OTHER_MARK if grouped else mark, mark)


def _fault(label: Any, possible: set[Number]) -> str | None:
    if not possible or not all(abs(number) < math.inf for number in possible):
        return "which is not a finite number; write it plainly and without units, or leave it empty"
    if len(possible) > 1:
        small, large = sorted(possible, key=abs)
        return f"which may be {small} or {large}; write {large} or {label.strip()}0"
    if max(map(abs, possible)) > LARGEST:
        return f"which is past the limit of {LARGEST:g}"
    return None


def rounded(value: float, beside: float) -> float:
    """To the place of the third digit of `beside`. Beside 0, to no place."""
    return round(float(value), 2 - math.floor(math.log10(abs(beside)))) + 0.0 if beside else value


def figure(value: float, beside: float = math.inf) -> str:
    """For people to read: to three digits, or down to the third digit of a smaller `beside`."""
    return f"{rounded(value, min(abs(value), beside)):,.15g}"
