"""Numbers that are written as text."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?"
# Also what a person would call a number: 1 234,5 or $12 or (3.5) or 40 % or 7 kg.
_LOOKS_NUMERIC = re.compile(
    r"(?!\d+\.\d+\.\d+$|\d{1,3}(\.\d{1,3}){3}$)"
    r"[-+−(]?[$€£¥]? ?[.,]?\d[\d.,'\s]*(e[-+]?\d+)?([-)%]|\s?[$€£¥]|\s[^\d\s]{1,3})?|true|false",
    re.IGNORECASE,
)
_MISSING = r"|-|\?|[-+]?(nan|inf|infinity)|#?n/?a|null|none"
_SPELLINGS = {"−": "-", "^true$": "1", "^false$": "0", f"^({_MISSING})$": "nan"}


class NotANumber(ValueError):
    def __init__(self, place: int, text: str) -> None:
        super().__init__(place, text)
        self.place, self.text = place, text


def is_numeral(cell: str) -> bool:
    return bool(re.fullmatch(_NUMBER, cell.replace(",", "."), re.IGNORECASE))


def is_missing(cell: str) -> bool:
    return bool(re.fullmatch(_MISSING, cell, re.IGNORECASE))


def mostly_numeric(cells: list[str]) -> bool:
    """Whether a column is meant to hold numbers, even if some cells do not."""
    given = [cell for cell in cells if not is_missing(cell)]
    if not given:
        return any(re.search("nan|inf", cell, re.IGNORECASE) for cell in cells)
    return 2 * sum(bool(_LOOKS_NUMERIC.fullmatch(cell)) for cell in given) >= len(given)


def uses_decimal_comma(cells: list[str], separator: str) -> bool:
    """Whether these cells show it. `1,234` alone does so only between semicolons."""
    numerals = [cell for cell in cells if is_numeral(cell.replace("−", "-"))]
    commas = [cell for cell in numerals if "," in cell]
    points = sum("." in cell for cell in numerals)
    if separator == ";":
        return len(commas) >= points
    return len(commas) > points and not all(re.fullmatch(r"-?[1-9]\d?\d?,\d{3}", c) for c in commas)


def parse_numbers(texts: pa.Array, decimal_comma: bool, lenient: bool) -> np.ndarray:
    """float64 values, with NaN where one is missing or, if `lenient`, cannot be read."""
    plain = texts
    if decimal_comma:
        # A point may then mark thousands, so it is made unreadable and not guessed at.
        plain = pc.replace_substring(pc.replace_substring(texts, ".", "'"), ",", ".")
    try:
        return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        plain = pc.utf8_lower(pc.utf8_trim_whitespace(plain))
    for spelling, meaning in _SPELLINGS.items():
        plain = pc.replace_substring_regex(plain, spelling, meaning)
    readable = pc.match_substring_regex(plain, f"^({_NUMBER}|nan)$")
    if not lenient and (place := pc.index(readable, False).as_py()) >= 0:
        raise NotANumber(place, texts[place].as_py())
    return pc.if_else(readable, plain, "nan").cast(pa.float64()).to_numpy(zero_copy_only=False)
