"""Kernel ridge regression on the labelled rows, with its width and ridge by leave-one-out."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import solve

from dal.blocks import evenly_spaced, in_parallel, strips
from dal.graph import squared_distances
from dal.kernels import rbf

WIDTHS = (1.0, 2.0, 4.0)  # gamma, in units of one over the median squared distance
RIDGES = (0.01, 0.03, 0.1, 0.3, 1.0)
TUNING_ROWS = 1000
MOST_LANDMARKS = 2000


@dataclass(frozen=True, eq=False)
class KernelRidge:
    landmarks: np.ndarray
    coefficients: np.ndarray
    gamma: float

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return rbf(rows, self.landmarks, self.gamma) @ self.coefficients


def fit_ridge(rows: np.ndarray, targets: np.ndarray) -> KernelRidge:
    """Exact up to MOST_LANDMARKS rows; beyond, all rows are fitted through that many landmarks."""
    rows = rows.astype(np.float64)
    tuning = evenly_spaced(len(rows), TUNING_ROWS)
    squares = squared_distances(rows[tuning], rows[tuning])[np.triu_indices(len(tuning), 1)]
    typical = float(np.median(squares[squares > 1e-9])) if (squares > 1e-9).any() else 1.0
    trial = partial(_leave_one_out, rows[tuning], targets[tuning])
    _, gamma, ridge = min(in_parallel(trial, [width / typical for width in WIDTHS]))
    landmarks = rows[evenly_spaced(len(rows), MOST_LANDMARKS)]
    kernel = rbf(landmarks, landmarks, gamma)
    if len(landmarks) == len(rows):
        system, rhs = kernel + ridge * np.eye(len(rows)), targets
    else:
        system, rhs = ridge * (kernel + 1e-4 * np.eye(len(kernel))), np.zeros(1)
        for strip in strips(len(rows), 256):
            cross = rbf(rows[strip], landmarks, gamma)
            system, rhs = system + cross.T @ cross, rhs + cross.T @ targets[strip]
    coefficients = solve(system, rhs, assume_a="pos")
    return KernelRidge(landmarks.astype(np.float32), coefficients.astype(np.float32), gamma)


def _leave_one_out(
    rows: np.ndarray, targets: np.ndarray, gamma: float
) -> tuple[float, float, float]:
    """The least squared error over RIDGES, with gamma and that ridge.

    With G = (K + ridge I)⁻¹, the residual of row i when it is left out is (G y)ᵢ / Gᵢᵢ.
    """
    values, vectors = np.linalg.eigh(rbf(rows, rows, gamma))
    projected, squared = vectors.T @ targets, vectors**2

    def error(ridge: float) -> float:
        inverse = 1 / (values + ridge)[:, None]
        return float(((vectors @ (inverse * projected) / (squared @ inverse)) ** 2).sum())

    return min((error(ridge), gamma, ridge) for ridge in RIDGES)
