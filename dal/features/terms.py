"""Cuts texts into terms, and names each term by a 64-bit hash.

Studies store these hashes, so a change to them needs a new kind of featuriser beside this one.
"""

import unicodedata
from functools import cache

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# What a character does: ends a word, continues one, is a term by itself, joins the character
# before it, or counts for nothing.
GAP, LETTER, SIGN, MARK, SILENT = range(5)
# Thai and Lao, Tibetan, Burmese, Khmer and its neighbours, kana and Han, Yi, emoji, rare Han.
UNSPACED = [
    (0x0E00, 0x109F),
    (0x1780, 0x17FF),
    (0x1950, 0x1AAF),
    (0x3000, 0x31FF),
    (0x3400, 0xA4CF),
    (0xF900, 0xFAFF),
    (0x1F000, 0x1FAFF),
    (0x20000, 0x20000),
]
# Every character from here on is of the same kind as this one.
LAST_LISTED = 0x20000
# A longer text counts by its beginning, so that no one text fills the memory or the sample.
MOST_CHARACTERS = 100_000
FNV_START, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


def beginnings(texts: pa.Array, positions: np.ndarray) -> pa.Array:
    """The texts at these positions as large strings, cut to the limit, with "" for a null."""
    chosen = texts.cast(pa.large_string()).take(positions).fill_null("")
    return pc.utf8_slice_codeunits(chosen, 0, MOST_CHARACTERS)


def hashed_terms(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of all terms in `beginnings`, and where each text's terms start, as in CSR."""
    if pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.ascii_lower(texts)
    else:
        texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    _, offsets, data = texts.buffers()
    edges = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
    return _scan(np.frombuffer(data or b"", np.uint8), edges, _kinds())


@cache
def _kinds() -> np.ndarray:
    categories = np.array([unicodedata.category(chr(c)) for c in range(LAST_LISTED + 1)])
    group = categories.astype("U1")
    # An unassigned character counts as a letter, which is what later Unicode mostly makes it.
    kinds = np.where(np.isin(group, ["L", "N"]) | (categories == "Cn"), LETTER, GAP)
    for first, last in UNSPACED:
        script = kinds[first : last + 1]
        script[script == LETTER] = SIGN
    kinds[np.isin(categories, ["So", "Sc"])] = SIGN
    kinds[group == "M"] = MARK
    kinds[categories == "Cf"] = SILENT
    kinds[0xFE00:0xFE10] = SILENT  # variation selectors
    kinds[0x200B] = GAP  # the zero-width space
    return kinds.astype(np.uint8)


@numba.njit(nogil=True, cache=True, inline="always")
def _character(data: np.ndarray, at: int) -> tuple[int, int]:
    """The code point whose UTF-8 starts here, and where the next one starts."""
    first = np.int64(data[at])
    if first < 0x80:
        return int(first), at + 1
    size = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    code = first & (0x7F >> size)
    for following in range(at + 1, at + size):
        code = code << 6 | np.int64(data[following]) & 0x3F
    return int(code), at + size


@numba.njit(nogil=True, cache=True)
def _scan(data: np.ndarray, edges: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hashes = np.empty(2 * (edges[-1] - edges[0]), np.uint64)
    starts, count = np.zeros(len(edges), np.int64), 0
    for text in range(len(edges) - 1):
        at, before = edges[text], GAP
        # The terms that end at this character are hashes[opened:count].
        opened = count
        while at < edges[text + 1]:
            code, at = _character(data, at)
            kind = kinds[min(code, LAST_LISTED)]
            if kind == SILENT or (kind == MARK and before == GAP):
                continue
            if kind == SIGN or (kind == LETTER and before != LETTER):
                hashes[count], hashes[count + 1] = FNV_START, hashes[opened]
                opened, count = count, count + (2 if kind == SIGN and before == SIGN else 1)
            if kind != GAP:
                for term in range(opened, count):
                    hashes[term] = (hashes[term] ^ np.uint64(code)) * FNV_PRIME
            before = before if kind == MARK else kind
        starts[text + 1] = count
    return hashes[:count].view(np.int64), starts
