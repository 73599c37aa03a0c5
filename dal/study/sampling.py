"""Rows drawn at random. Draws are keyed by row, so a grown pool gives mostly the same ones."""

from collections.abc import Sequence

import numpy as np

from dal.blocks import even_spans, uniform

ROWS_AT_ONCE = 1 << 18


def at_random(
    n_rows: int, count: int, seed: int, purpose: str, without: Sequence[int] | np.ndarray = ()
) -> np.ndarray:
    """Up to `count` positions, rising."""
    allowed, drawn = np.ones(n_rows, bool), np.zeros(0, np.int64)
    allowed[np.asarray(without, np.int64)] = False
    for span in even_spans(n_rows, ROWS_AT_ONCE) if count else ():
        rows = np.r_[drawn, span.start + np.flatnonzero(allowed[span])]
        drawn = some_of(rows, count, seed, purpose)
    return drawn


def some_of(rows: np.ndarray, count: int, seed: int, purpose: str) -> np.ndarray:
    if len(rows) <= count:
        return rows
    return np.sort(rows[uniform(seed, purpose, rows).argpartition(count)[:count]])
