"""A Gaussian process on the labelled rows."""

import numpy as np

from dal.graph import Space
from dal.kernels import Kernel, choose_kernel
from dal.learn.regression.values import Estimates, Measured

NOISE = 0.1


def estimate_all(space: Space, measured: Measured) -> Estimates:
    kernel, values = choose_kernel(space.features, space.scaling), measured.values
    rows = space.features.take(measured.nodes).astype(np.float64)
    inverse = np.linalg.inv(kernel(rows, rows) + NOISE * np.eye(len(rows)))
    weights = inverse @ (values - values.mean())
    size = np.sqrt(max(0, weights @ (values - values.mean())) / len(values)) or np.nan
    mean, std = space.features.map(_estimate, kernel, rows, weights, inverse).gather().T
    left_out = values - weights / inverse.diagonal(), size / np.sqrt(inverse.diagonal())
    return Estimates(mean + values.mean(), size * std, *left_out)


def _estimate(
    rows: np.ndarray, kernel: Kernel, known: np.ndarray, weights: np.ndarray, inverse: np.ndarray
) -> np.ndarray:
    cross = kernel(rows.astype(np.float64), known)
    return np.c_[cross @ weights, np.sqrt(1 + NOISE - (cross @ inverse * cross).sum(axis=1))]
