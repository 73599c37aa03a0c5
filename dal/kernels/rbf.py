"""The Gaussian kernel."""

from collections.abc import Callable

import numpy as np

from dal.graph import squared_distances
from dal.graph.distances import scaled_squares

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
    exponents_of = scaled_squares(points, -gamma, 0, dtype)

    def values(rows: np.ndarray) -> np.ndarray:
        exponents = exponents_of(rows)
        exponents = exponents.clip(LOWEST_EXPONENT, 0, out=exponents).astype(dtype, copy=False)
        return np.exp(exponents, out=exponents)

    return values
