"""The bounded sample that a projection is fitted on."""

from typing import Any

import numpy as np

from dal.blocks import Blocks, evenly_spaced

SAMPLE_ROWS = 131_072


def sample_pieces(blocks: Blocks, sizes: np.ndarray, budget: int, take: Any) -> list[Any]:
    """Rows from all over the pool, whose `sizes` are not 0 and add up to about `budget` at most.

    `take(block, positions)` gives a piece. Which rows are drawn does not depend on the blocks.
    """
    filled = np.flatnonzero(sizes)
    affordable = budget * len(filled) // int(sizes.sum(dtype=np.int64))
    chosen = np.zeros(len(sizes), bool)
    chosen[filled[evenly_spaced(len(filled), min(SAMPLE_ROWS, max(1, affordable)))]] = True
    return blocks.map(take, blocks.split(chosen).map(np.flatnonzero)).compute()
