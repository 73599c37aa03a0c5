"""Products with the exact kernel matrix, which exists only a tile at a time."""

from functools import partial

import numpy as np

from dal.blocks import Blocks, even_spans, strips
from dal.kernels.functions import Kernel

TILE_POINTS = 1024


def kernel_product(kernel: Kernel, rows: Blocks, points: Blocks, values: Blocks) -> Blocks:
    """K(rows, points) @ values, in the blocks of `rows`. `values` lines up with `points`.

    It is computed in the precision of `values`, and summed in block order.
    """
    total = None
    for block in range(len(points)):
        total = rows.map(partial(_add_product, kernel), points[[block]], values[[block]], total)
    assert total is not None
    return total


def _add_product(
    kernel: Kernel,
    rows: np.ndarray,
    points: np.ndarray,
    values: np.ndarray,
    earlier: np.ndarray | None,
) -> np.ndarray:
    shape = (len(rows), *values.shape[1:])
    total = np.zeros(shape, values.dtype) if earlier is None else earlier.copy()
    for strip in strips(len(rows), TILE_POINTS):
        own = rows[strip].astype(values.dtype, copy=False)
        for tile in even_spans(len(points), TILE_POINTS):
            total[strip] += kernel(own, points[tile]) @ values[tile]
    return total
