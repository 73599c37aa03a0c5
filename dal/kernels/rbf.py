"""The Gaussian kernel."""

from collections.abc import Callable

import numpy as np

from dal.graph import squared_distances, squared_norms
from dal.graph.distances import FLOAT32_RESOLUTION

# Smaller values would become denormal in later products, which is many times slower.
LOWEST_EXPONENT = -30


def rbf(rows: np.ndarray, points: np.ndarray, gamma: float) -> np.ndarray:
    """exp(-gamma |row - point|²), in the type of `rows`."""
    exponents = squared_distances(rows, points, resolution=1 / gamma)
    np.minimum(exponents, -LOWEST_EXPONENT / gamma, out=exponents)
    exponents *= -gamma
    return np.exp(exponents, out=exponents)


def rbf_against(
    points: np.ndarray, gamma: float, dtype: type
) -> Callable[[np.ndarray], np.ndarray]:
    """`rbf` as a function of the rows, for many strips: one product gives the whole exponent."""
    points = points.astype(np.float64)
    squares = gamma * squared_norms(points)
    working = np.float64 if FLOAT32_RESOLUTION * squares.max() > 1 else dtype
    right: np.ndarray = np.vstack(
        [2 * gamma * points.T, -squares, np.full(len(points), -gamma)]
    ).astype(working)

    def values(rows: np.ndarray) -> np.ndarray:
        left: np.ndarray = np.ones((len(rows), len(right)), working)
        left[:, :-2] = rows
        left[:, -1] = squared_norms(left[:, :-2])
        exponents = left @ right
        exponents = exponents.clip(LOWEST_EXPONENT, 0, out=exponents).astype(dtype, copy=False)
        return np.exp(exponents, out=exponents)

    return values
