"""Ids that a spreadsheet may have turned into other ids of the pool, such as 007 into 7."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"^\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?\s*$"
_THOUSANDS = r"^\s*[-+]?\d{1,3}([.,]\d{3})+\s*$"
# What a spreadsheet writes for a number. It keeps 15 digits and pads them with zeros.
_REWRITTEN = r"^-?(0|[1-9]\d{0,14}0*|(0|[1-9]\d*)[.,]\d*[1-9]|\d([.,]\d+)?E[-+]\d+)$"
_ROUNDED_FROM, _ROUNDING = 1e15, 1e-14


def look_alikes(
    texts: pa.Array, positions: np.ndarray, known: pa.Array | None
) -> dict[int, np.ndarray]:
    """For the rows that a file names, the other rows whose ids could have become the same text.

    `texts` are all ids of the file, and `positions` their rows, or -1. A row that the file names
    in its own right has evidently kept its id, and is not listed.
    """
    suspect = _matches(texts, _REWRITTEN) & (positions >= 0)
    if known is None or not suspect.any():
        return {}
    rows, values = _as_numbers(known.cast(pa.string()))
    intact = np.isin(rows, positions)
    if (np.abs(values[intact]) >= _ROUNDED_FROM).any():  # long numbers came through unrounded
        intact |= np.abs(values) >= _ROUNDED_FROM
    order = np.argsort(values[~intact])
    rows, values = rows[~intact][order], values[~intact][order]
    given = _floats(texts.filter(suspect), ".")
    with np.errstate(invalid="ignore"):
        slack = np.where(np.abs(given) >= _ROUNDED_FROM, np.abs(given) * _ROUNDING, 0)
        first, last = (
            values.searchsorted(given - slack),
            values.searchsorted(given + slack, "right"),
        )
    named = positions[suspect]
    return {int(named[i]): rows[first[i] : last[i]] for i in np.flatnonzero(last > first)}


def _as_numbers(ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose ids a spreadsheet would alter, and the numbers that it would make of them."""
    altered = _matches(ids, _NUMBER) & ~_matches(ids, _REWRITTEN)
    grouped = _matches(ids, _THOUSANDS)  # 1.250 is a fraction in one locale and 1250 in another
    values = [_floats(ids.filter(altered), "."), _floats(ids.filter(grouped), "")]
    return np.r_[np.flatnonzero(altered), np.flatnonzero(grouped)], np.concatenate(values)


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _floats(texts: pa.Array, mark: str) -> np.ndarray:
    numerals = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), "[.,]", mark)
    return numerals.cast(pa.float64()).to_numpy()
