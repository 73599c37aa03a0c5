"""Kernel ridge regression on the labelled rows, with its width and ridge by leave-one-out.

The kernel is Cauchy's, 1 / (1 + gamma d²): smooth near a label, and never quite deaf to a far one.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from dal.blocks import evenly_spaced, in_parallel, strips
from dal.graph import squared_distances

WIDTHS = (0.5, 1.5)  # gamma, in units of one over the median squared distance
RIDGES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
TUNING_ROWS = 1000
MOST_LANDMARKS = 2000


@dataclass(frozen=True, eq=False)
class KernelRidge:
    landmarks: np.ndarray
    coefficients: np.ndarray
    gamma: float

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return cauchy(rows, self.landmarks, self.gamma) @ self.coefficients


def cauchy(rows: np.ndarray, points: np.ndarray, gamma: float) -> np.ndarray:
    squares = squared_distances(rows, points, resolution=1 / gamma)
    squares += 1 / gamma
    return np.divide(1 / gamma, squares, out=squares)


def fit_ridge(
    rows: np.ndarray, targets: np.ndarray, setting: tuple[float, float] | None = None
) -> KernelRidge:
    """Exact up to MOST_LANDMARKS rows; beyond, all rows are fitted through that many landmarks.

    `setting` is a width and a ridge to use, which saves the search for them.
    """
    rows = rows.astype(np.float64)
    tuning = evenly_spaced(len(rows), TUNING_ROWS)
    squares = squared_distances(rows[tuning], rows[tuning])[np.triu_indices(len(tuning), 1)]
    squares = squares[squares > 1e-12]
    typical = float(np.median(squares)) if len(squares) else 1.0
    trial = partial(_leave_one_out, rows[tuning], targets[tuning], typical)
    width, ridge = setting or min(in_parallel(trial, WIDTHS))[1:]
    landmarks, gamma = rows[evenly_spaced(len(rows), MOST_LANDMARKS)], width / typical
    kernel = _among(landmarks, gamma)
    if len(landmarks) == len(rows):
        system, rhs = kernel + ridge * np.eye(len(rows)), targets
    else:
        system, rhs = ridge * (kernel + 1e-4 * np.eye(len(kernel))), np.zeros(1)
        for strip in strips(len(rows), 128):
            cross = cauchy(rows[strip], landmarks, gamma)
            system, rhs = system + cross.T @ cross, rhs + cross.T @ targets[strip]
    coefficients = cho_solve(cho_factor(system), rhs)
    return KernelRidge(landmarks.astype(np.float32), coefficients.astype(np.float32), gamma)


def _among(rows: np.ndarray, gamma: float) -> np.ndarray:
    kernel = cauchy(rows, rows, gamma)
    np.fill_diagonal(kernel, 1)  # a wild row's distance to itself is lost in rounding
    return kernel


def _leave_one_out(
    rows: np.ndarray, targets: np.ndarray, typical: float, width: float
) -> tuple[float, float, float]:
    """The least squared error over RIDGES, with the width and that ridge.

    With G = (K + ridge I)⁻¹, the residual of row i when it is left out is (G y)ᵢ / Gᵢᵢ.
    """
    values, vectors = np.linalg.eigh(_among(rows, width / typical))
    projected, squared = vectors.T @ targets, vectors**2

    def error(ridge: float) -> float:
        inverse = 1 / (values + ridge)[:, None]
        return float(((vectors @ (inverse * projected) / (squared @ inverse)) ** 2).sum())

    return min((error(ridge), width, ridge) for ridge in RIDGES)
