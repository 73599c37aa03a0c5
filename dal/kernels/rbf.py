"""The Gaussian kernel."""

import numpy as np

from dal.graph import squared_distances

# Smaller values would become denormal in later products, which is many times slower.
LOWEST_EXPONENT = -30


def rbf(rows: np.ndarray, points: np.ndarray, gamma: float) -> np.ndarray:
    """exp(-gamma |row - point|²), in the type of `rows`."""
    exponents = squared_distances(rows, points, resolution=1 / gamma)
    np.minimum(exponents, -LOWEST_EXPONENT / gamma, out=exponents)
    exponents *= -gamma
    return np.exp(exponents, out=exponents)
