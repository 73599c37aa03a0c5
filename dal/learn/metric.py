"""A linear metric learned from classes: it shrinks what varies within them, and stretches the rest.

With W the covariance within classes and B that of their whitened means, rows are mapped by
W^(-1/2) B^(1/2). Both are shrunk towards the identity, so no direction is lost or blown up.
"""

import numpy as np

from dal.graph import squared_norms
from dal.learn.scores import class_sums

WITHIN_SHRINKAGE, BETWEEN_SHRINKAGE = 0.3, 0.6
WILD_LENGTHS = 10


def discriminant_axes(rows: np.ndarray, classes: np.ndarray, n_axes: int) -> np.ndarray:
    """A column for each of the axes, at most `n_axes`, along which the mapped rows vary most."""
    rows = _tamed(rows)
    counts = np.maximum(np.bincount(classes), 1)[:, None]
    means = class_sums(rows, classes, len(counts)) / counts
    residuals = rows - means.astype(np.float32)[classes]
    within, between = (residuals.T @ residuals).astype(np.float64), (counts * means).T @ means
    axes = _shrunk_power(within, WITHIN_SHRINKAGE, -0.5)
    axes = axes @ _shrunk_power(axes.T @ between @ axes, BETWEEN_SHRINKAGE, 0.5)
    principal = np.linalg.eigh(axes.T @ (within + between) @ axes)[1][:, -n_axes:]
    return (axes @ principal).astype(np.float32)


def principal_axes(rows: np.ndarray, n_axes: int) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd  # a second to load, and only wide rows need it

    return randomized_svd(_tamed(rows), n_axes, n_iter=1, random_state=0)[2].T


def typical_length(rows: np.ndarray) -> float:
    squares = squared_norms(rows)
    return float(np.sqrt(np.median(squares[squares > 0]))) if squares.any() else 1.0


def _tamed(rows: np.ndarray) -> np.ndarray:
    """Centred, and without the wild rows, one of which would outweigh all the others."""
    tame = squared_norms(rows) <= (WILD_LENGTHS * typical_length(rows)) ** 2
    return (rows - rows[tame].mean(axis=0)) * tame[:, None]


def _shrunk_power(scatter: np.ndarray, shrinkage: float, power: float) -> np.ndarray:
    """A with A A′ = M^(2 power), for M the scatter at a mean eigenvalue of 1, shrunk to I."""
    values, vectors = np.linalg.eigh(scatter)
    values = np.maximum(values, 0)
    return vectors * ((1 - shrinkage) * values / (values.mean() or 1) + shrinkage) ** power
