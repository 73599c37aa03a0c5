"""Kernel ridge regression on the labelled rows, with its width and ridge by leave-one-out.

The kernel is Cauchy's, 1 / (1 + gamma d²): smooth near a label, and never quite deaf to a far one.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from dal.blocks import evenly_spaced, in_parallel, strips
from dal.graph import squared_distances
from dal.graph.distances import scaled_squares
from dal.learn.tikhonov.spectrum import Spectrum

WIDTHS = (0.5, 1.5)  # gamma, in units of one over the median squared distance
RIDGES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
UNTUNED = (0.6, 0.1)  # a width and a ridge that are good enough for a first guess
TUNING_ROWS = 1000
MOST_LANDMARKS = 2000

Setting = tuple[float, float]  # a width and a ridge


@dataclass(frozen=True, eq=False)
class KernelRidge:
    landmarks: np.ndarray
    coefficients: np.ndarray
    gamma: float
    setting: Setting

    def scores(self, rows: np.ndarray) -> np.ndarray:
        denominators = scaled_squares(self.landmarks, self.gamma, 1, rows.dtype)
        scores = np.empty((len(rows), self.coefficients.shape[1]), rows.dtype)
        for strip in strips(len(rows), len(self.landmarks)):
            kernel = denominators(rows[strip]).astype(rows.dtype, copy=False)
            # Rounding may take a wild row's distance to itself below zero.
            np.maximum(kernel, 1, out=kernel)
            scores[strip] = np.divide(1, kernel, out=kernel) @ self.coefficients
        return scores


def cauchy(rows: np.ndarray, points: np.ndarray, gamma: float) -> np.ndarray:
    squares = squared_distances(rows, points, resolution=1 / gamma)
    squares += 1 / gamma
    return np.divide(1 / gamma, squares, out=squares)


def fit_ridge(rows: np.ndarray, targets: np.ndarray, setting: Setting | None = None) -> KernelRidge:
    """Exact up to MOST_LANDMARKS rows; beyond, all rows are fitted through that many landmarks."""
    rows, tuning = rows.astype(np.float64), evenly_spaced(len(rows), TUNING_ROWS)
    trial = partial(_best_ridge, rows[tuning], targets[tuning])
    width, ridge = setting or min(in_parallel(trial, WIDTHS))[1:]
    landmarks = rows[evenly_spaced(len(rows), MOST_LANDMARKS)]
    gamma = width / _typical_square(rows[tuning])
    kernel = _among(landmarks, gamma)
    if len(landmarks) == len(rows):
        system, rhs = kernel + ridge * np.eye(len(rows)), targets
    else:
        system, rhs = ridge * (kernel + 1e-4 * np.eye(len(kernel))), np.zeros(1)
        for strip in strips(len(rows), 128):
            cross = cauchy(rows[strip], landmarks, gamma)
            system, rhs = system + cross.T @ cross, rhs + cross.T @ targets[strip]
    coefficients = cho_solve(cho_factor(system), rhs)
    return KernelRidge(
        landmarks.astype(np.float32), coefficients.astype(np.float32), gamma, (width, ridge)
    )


def left_out_residuals(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """What an untuned fit to the other rows leaves of each row's targets.

    With G = (K + ridge I)⁻¹, that is (G y)ᵢ / Gᵢᵢ.
    """
    rows, (width, ridge) = rows.astype(np.float64), UNTUNED
    kernel = _among(rows, width / _typical_square(rows))
    inverse = np.linalg.inv(kernel + ridge * np.eye(len(rows)))
    return inverse @ targets / inverse.diagonal()[:, None]


def _typical_square(rows: np.ndarray) -> float:
    some = rows[evenly_spaced(len(rows), 300)]
    squares = squared_distances(some, some)[np.triu_indices(len(some), 1)]
    return float(np.median(squares[squares > 1e-12])) if (squares > 1e-12).any() else 1.0


def _among(rows: np.ndarray, gamma: float) -> np.ndarray:
    kernel = cauchy(rows, rows, gamma)
    np.fill_diagonal(kernel, 1)  # a wild row's distance to itself is lost in rounding
    return kernel


def _best_ridge(rows: np.ndarray, targets: np.ndarray, width: float) -> tuple[float, float, float]:
    """The least leave-one-out error, the width and its ridge. One decomposition serves them all."""
    spectrum = Spectrum.of_kernel(_among(rows, width / _typical_square(rows)), bias=False)
    errors = (float((spectrum.left_out(targets, ridge) ** 2).sum()) for ridge in RIDGES)
    return min((error, width, ridge) for error, ridge in zip(errors, RIDGES, strict=True))
