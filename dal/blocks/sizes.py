"""How much a task or a pass holds at once. Sizes follow from the data, never from the machine."""

from itertools import accumulate, pairwise
from math import ceil, log2, sqrt

import numpy as np

BLOCK_ROWS = 65_536
SMALLEST_SHARD = 50_000
BLOCK_BYTES = 48 << 20
# What one pass over all blocks may hold, such as the iterate of a solve.
WAVE_BYTES = 256 << 20
# Temporaries of this size stay in the processor's cache.
STRIP_BYTES = 1 << 20


def block_rows(columns: int) -> int:
    """Rows in a typical block of float32 features."""
    return min(BLOCK_ROWS, max(2048, BLOCK_BYTES // (4 * columns)))


def even_sizes(count: int, most: int) -> list[int]:
    """The fewest near-equal sizes of at most `most` that add up to `count`."""
    parts = max(1, -(-count // most))
    return [count // parts + (part < count % parts) for part in range(parts)]


def shard_sizes(sizes: list[int]) -> list[int]:
    """The rows in about 2√B even runs of these B blocks, for work on a few columns.

    Tasks then stay large, and the number of pairs that exchange rows grows no faster than the rows.
    """
    # Never one for several blocks, as `Blocks.map` would give that one whole to each of them.
    count = max(2, min(ceil(2 * sqrt(len(sizes))), sum(sizes) // SMALLEST_SHARD))
    count, ends = 1 << round(log2(count)), np.cumsum([0, *sizes])  # divides among more workers
    cuts = np.abs(ends[:, None] - np.linspace(0, ends[-1], count + 1)).argmin(axis=0)
    return np.diff(np.unique(ends[cuts])).tolist()


def spans(sizes: list[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


def even_spans(count: int, most: int) -> list[slice]:
    return spans(even_sizes(count, most))


def strips(rows: int, columns: int) -> list[slice]:
    """Runs of rows whose float32 temporaries of this width are small."""
    return even_spans(rows, max(256, STRIP_BYTES // (4 * max(1, columns))))


def per_wave(floats_each: int) -> int:
    """How many columns or blocks one pass can hold."""
    return max(1, WAVE_BYTES // (4 * max(1, floats_each)))


def waves(count: int, floats_each: int) -> list[slice]:
    return even_spans(count, per_wave(floats_each))


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """Up to `most` sorted positions: one drawn from each equal stretch, so no period aliases."""
    edges = np.linspace(0, count, min(count, most) + 1).astype(np.int64)
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
