"""Kernel ridge regression on the labelled rows, with its width and ridge by leave-one-out.

The kernel is Cauchy's, 1 / (1 + gamma d²): smooth near a label, and never quite deaf to a far one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, cholesky

from dal.blocks import Blocks, even_sizes, evenly_spaced, in_parallel, spans, strips
from dal.graph import squared_norms
from dal.graph.distances import scaled_squares
from dal.kernels.functions import typical_square
from dal.learn.tikhonov import Targets
from dal.learn.tikhonov.spectrum import Spectrum
from dal.solvers import inverse_factor

WIDTHS = (0.5, 1.5)  # gamma, in units of one over the median squared distance
RIDGES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
UNTUNED = (0.6, 0.1)  # a width and a ridge that are good enough for a first guess
TUNING_ROWS, WIDTH_ROWS = 1000, 300
MOST_LANDMARKS = 2000
# Tasks are few, as each returns a matrix of landmarks by landmarks.
TASK_ROWS, MOST_TASKS = 8192, 4
# From this many columns of targets, solving for them costs more than the factor.
MANY_COLUMNS = 100

Setting = tuple[float, float]  # a width and a ridge


@dataclass(frozen=True, eq=False)
class KernelRidge:
    landmarks: np.ndarray
    coefficients: np.ndarray
    gamma: float
    setting: Setting

    def scores(self, rows: np.ndarray) -> np.ndarray:
        cauchy = _cauchy_against(self.landmarks, self.gamma, rows.dtype)
        scores = np.empty((len(rows), self.coefficients.shape[1]), rows.dtype)
        for strip in strips(len(rows), len(self.landmarks)):
            scores[strip] = cauchy(rows[strip]) @ self.coefficients
        return scores


def fit_ridge(rows: np.ndarray, targets: np.ndarray, setting: Setting | None = None) -> KernelRidge:
    """Exact up to MOST_LANDMARKS rows; beyond, all rows are fitted through that many landmarks."""
    tuning = evenly_spaced(len(rows), TUNING_ROWS)
    trial = partial(_best_ridge, rows[tuning], targets[tuning])
    width, ridge = setting or min(in_parallel(trial, WIDTHS))[1:]
    landmarks, gamma = rows[evenly_spaced(len(rows), MOST_LANDMARKS)], _gamma(rows[tuning], width)
    kernel, dtype = _among(landmarks, gamma), np.dtype(np.float64)
    if len(landmarks) == len(rows):
        system, rhs = _plus_diagonal(kernel, ridge), targets
        # This system is well conditioned, unlike the normal equations.
        dtype = targets.dtype if targets.shape[1] >= MANY_COLUMNS else dtype
    else:
        sizes = even_sizes(len(rows), max(TASK_ROWS, -(-len(rows) // MOST_TASKS)))
        blocks = Blocks.of([rows[span] for span in spans(sizes)])
        sums = blocks.map(_normal_equations, blocks.split(targets), landmarks, gamma).total()
        system, rhs = (
            sums[: len(kernel)] + ridge * _plus_diagonal(kernel, 1e-4),
            sums[len(kernel) :].T,
        )
    factor = cholesky(system.T, lower=True, overwrite_a=True).astype(dtype, copy=False)
    coefficients = cho_solve((factor, True), rhs, check_finite=False)
    return KernelRidge(
        landmarks.astype(np.float32), coefficients.astype(np.float32), gamma, (width, ridge)
    )


def left_out_residuals(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """What an untuned fit to the other rows leaves of each row's targets.

    With G = (K + ridge I)⁻¹, that is (G y)ᵢ / Gᵢᵢ.
    """
    width, ridge = UNTUNED
    root = inverse_factor(_plus_diagonal(_among(rows, _gamma(rows, width)), ridge))
    return root.T @ (root @ targets) / squared_norms(root.T)[:, None]


def _normal_equations(
    rows: np.ndarray, targets: np.ndarray, landmarks: np.ndarray, gamma: float
) -> np.ndarray:
    """[C, y]′C, for the kernel C between rows and landmarks. Float32 sums would cost accuracy."""
    cauchy, count = _cauchy_against(landmarks, gamma, rows.dtype), len(landmarks)
    sums = np.zeros((count + targets.shape[1], count))
    for strip in strips(len(rows), 64):
        cross = cauchy(rows[strip]).astype(np.float64)
        sums[:count] += cross.T @ cross
        sums[count:] += targets[strip].T @ cross
    return sums


def _cauchy_against(
    points: np.ndarray, gamma: float, dtype: Any
) -> Callable[[np.ndarray], np.ndarray]:
    denominators = scaled_squares(points, gamma, 1, dtype)

    def values(rows: np.ndarray) -> np.ndarray:
        kernel = denominators(rows).astype(dtype, copy=False)
        # Rounding may take a wild row's distance to itself below zero.
        np.maximum(kernel, 1, out=kernel)
        return np.divide(1, kernel, out=kernel)

    return values


def _gamma(rows: np.ndarray, width: float) -> float:
    return width / typical_square(rows[evenly_spaced(len(rows), WIDTH_ROWS)])


def _among(rows: np.ndarray, gamma: float) -> np.ndarray:
    kernel = _cauchy_against(rows, gamma, np.float64)(rows)
    np.fill_diagonal(kernel, 1)  # a wild row's distance to itself is lost in rounding
    return kernel


def _plus_diagonal(matrix: np.ndarray, amount: float) -> np.ndarray:
    matrix[np.diag_indices(len(matrix))] += amount
    return matrix


def _best_ridge(rows: np.ndarray, targets: np.ndarray, width: float) -> tuple[float, float, float]:
    """The least leave-one-out error, the width and its ridge. One decomposition serves them all."""
    spectrum = Spectrum.of_kernel(_among(rows, _gamma(rows, width)), bias=False)
    residuals = spectrum.left_out(Targets.of_numbers(targets).sketched(), np.array(RIDGES))
    errors = (residuals**2).sum(axis=(0, 2)).tolist()
    return min((error, width, ridge) for error, ridge in zip(errors, RIDGES, strict=True))
