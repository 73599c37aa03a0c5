"""A pool's ids, and the rows that other files mean by them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dal.errors import DalError, listed

# Past this a float, and so a spreadsheet, may have changed an integer's last digits.
_EXACT_DIGITS = 15


class UnknownIdError(DalError):
    """An id that the pool lacks, at least for now."""


def typed_ids(ids: pa.ChunkedArray, source: object) -> pa.Array:
    """Integers or texts."""
    if pa.types.is_dictionary(ids.type):
        ids = ids.cast(ids.type.value_type)
    if pa.types.is_floating(ids.type):
        ids = _whole_numbers(ids, source)
    return (ids if pa.types.is_integer(ids.type) else _as_text(ids, source)).combine_chunks()


def missing_ids(ids: pa.Array) -> np.ndarray:
    """The rows whose id is empty."""
    if pa.types.is_integer(ids.type):
        return np.flatnonzero(ids.is_null())
    return np.flatnonzero(pc.equal(pc.utf8_trim_whitespace(ids), "").fill_null(True))


def check_ids(ids: pa.Array, source: object) -> None:
    """None is empty and no two are alike."""
    if len(rows := missing_ids(ids)):
        raise DalError(f"{source} has no id in rows {listed(rows)} (counting from 0)")
    if len(ids.unique()) < len(ids):
        values, counts = ids.value_counts().flatten()
        repeated = values.filter(pc.greater(counts, 1))
        rows = np.flatnonzero(pc.equal(ids, repeated[0]).to_numpy(zero_copy_only=False))
        raise DalError(
            f"{source} has repeated ids: {listed(repeated.to_pylist())}; "
            f"the first is in rows {listed(rows)} (counting from 0)"
        )


def locate(ids: Iterable[Any], known: pa.Array | None, n_rows: int) -> np.ndarray:
    """The positions of `ids` among `known`, or among the positions themselves if that is None."""
    texts = id_texts(ids)
    found = find_ids(texts, known, n_rows)
    if unknown := list(dict.fromkeys(texts.filter(pa.array(found < 0)).to_pylist())):
        cause = _likely_cause(unknown[0], known, n_rows)
        plural = "s" * (len(unknown) > 1)
        raise UnknownIdError(f"the pool has no id{plural} {listed(unknown)}; {cause}")
    return found


def id_texts(ids: Iterable[Any]) -> pa.Array:
    return pa.array([str(value) for value in ids], pa.large_string())


def find_ids(texts: pa.Array, known: pa.Array | None, n_rows: int) -> np.ndarray:
    """As `locate`, with -1 for an unknown id."""
    if known is None or pa.types.is_integer(known.type):
        # No other integer is meant by ` 17` or `17.0`.
        pattern = rf"^(-?\d{{1,{_EXACT_DIGITS}}})\.0+$"
        plain = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), pattern, r"\1")
        found = _positions(plain, n_rows) if known is None else _find(plain, known)
    else:
        found = _find(texts, known)
        if (found < 0).any():
            found = np.where(found < 0, _find(_tidy(texts), _tidy(known)), found)
    return found


def _find(texts: pa.Array, known: pa.Array) -> np.ndarray:
    """-1 where a text matches no known id, or several."""
    # Hashing the few texts and scanning the many ids is several times faster than the reverse.
    wanted = texts.dictionary_encode()
    codes = pc.index_in(known.cast(texts.type), wanted.dictionary).fill_null(-1).to_numpy()
    rows = np.flatnonzero(codes >= 0)
    found = np.full(len(wanted.dictionary), -1, np.int64)
    found[codes[rows]] = rows
    found[np.bincount(codes[rows], minlength=len(found)) > 1] = -1
    return found[wanted.indices.to_numpy()]


def _positions(texts: pa.Array, n_rows: int) -> np.ndarray:
    valid = pc.match_substring_regex(texts, r"^(0|[1-9]\d{0,17})$")
    numbers = pc.if_else(valid, texts, "-1").cast(pa.int64()).to_numpy()
    return np.where(numbers < n_rows, numbers, -1)


def _tidy(texts: pa.Array) -> pa.Array:
    return pc.utf8_normalize(pc.utf8_trim_whitespace(texts), "NFC")


def _likely_cause(text: str, known: pa.Array | None, n_rows: int) -> str:
    as_text = "keep the id column as text in a spreadsheet or in pandas"
    if known is None:
        return f"its ids are the row positions 0 to {n_rows - 1}"
    known = known.cast(pa.large_string())
    if re.fullmatch(r"-?\d+([.,]\d+)?[eE][-+]?\d+|\d{15,}0(\.0)?", text):
        return f"that looks like a number that was rounded or rewritten; {as_text}"
    pattern = rf"^0*{re.escape(text.removesuffix('.0').lstrip('0'))}$"
    near = known.filter(pc.match_substring_regex(known, pattern, ignore_case=True))
    if not len(near) and re.fullmatch(r"[1-9]\d*0", text):
        powers = known.filter(pc.match_substring_regex(known, r"^\d+[eE]\+?\d{1,2}$"))
        near = powers.filter(pc.equal(powers.cast(pa.float64()), float(text)))
    if not len(near):
        return f"its ids look like {listed(known[:2].to_pylist())}"
    twin = near[0].as_py()
    if twin.casefold() == text.casefold():
        return f"it has {twin!r}, in another case"
    lost = twin.startswith("0") and not text.startswith(twin)
    cause = "leading zeros were lost" if lost else "it was taken for a number"
    return f"it has {twin!r}, so {cause}; {as_text}"


def _whole_numbers(ids: pa.ChunkedArray, source: object) -> pa.ChunkedArray:
    values = ids.drop_null().to_numpy()
    exact = min(10**_EXACT_DIGITS, 2 ** np.finfo(values.dtype).nmant)
    if len(odd := values[(np.abs(values) > exact) | (values != np.floor(values))]):
        raise DalError(f"{source} has ids that are floats ({listed(odd)}); use integers or text")
    return ids.cast(pa.int64())


def _as_text(ids: pa.ChunkedArray, source: object) -> pa.ChunkedArray:
    try:
        return ids.cast(pa.string() if ids.nbytes < 1 << 30 else pa.large_string())
    except pa.ArrowException:
        raise DalError(
            f"the ids of {source} are of type {ids.type}; use integers or text"
        ) from None
