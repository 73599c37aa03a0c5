"""Learns the metric, smoothness, noise and warp under which the labels are most probable.

With A = K + noise · I, and the overall variance at its best, it minimises

    (n / 2) log z′A⁻¹z + (1 / 2) log det A - Σ log (dz / dt) + |θ|² / 2

θ holds the settings, each in standard deviations from its prior mean.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from dal.blocks import even_spans
from dal.graph import squared_distances
from dal.learn.regression.columns import evened
from dal.learn.regression.covariance import Covariance
from dal.learn.regression.warp import Warp
from dal.solvers import inverse_factor

# The prior mean, standard deviation and bounds of each setting.
PRIORS = np.array(
    [
        (3.0, 2.5, -8, 14),  # the log-odds of p
        (1.0, 2.5, -8, 14),  # the log-odds of q / p
        (-3.5, 3.0, -16, 5),  # the log of the noise
        (-0.5, 2.0, -9, 9),  # the warp's shift
        (1.0, 1.5, -3, 6),  # the log of its knee
        (0.0, 1.0, -6, 6),  # the log of a column's relevance has a term for each of its traits
        (0.0, 0.7, -4, 4),
        (0.3, 0.5, -1, 2),
    ]
)
KNEE, TIED_SHARE = 4, 0.1
# How far the log of a column's relevance strays from what its traits suggest. Less, if many.
STRAY, FEW_COLUMNS = 1.2, 30
# Any setting gives a valid model, so this is a search with a budget and not a solve.
MOST_STEPS, LEAST_GAIN = 60, 2e-5
STRIP_ROWS = 64


@dataclass(frozen=True, eq=False)
class Settings:
    """θ, and the columns of the pool that it is about."""

    units: np.ndarray
    traits: np.ndarray
    theta: np.ndarray

    @classmethod
    def prior(cls, units: np.ndarray, traits: np.ndarray) -> "Settings":
        return cls(units, traits, np.zeros(len(PRIORS) + len(traits)))

    @property
    def values(self) -> np.ndarray:
        return PRIORS[:, 0] + PRIORS[:, 1] * self.theta[: len(PRIORS)]

    @property
    def stray(self) -> float:
        return STRAY * min(1, FEW_COLUMNS / len(self.traits)) ** 0.25

    @property
    def freedom(self) -> float:
        """About how many of the settings the labels decide (MacKay, 1992)."""
        return float(np.minimum(self.theta[len(PRIORS) :] ** 2, 1).sum() + 2)

    @property
    def covariance(self) -> Covariance:
        values, used = self.values, max(1, np.isfinite(self.units[1]).sum())
        logs = self.traits @ values[5:] + self.stray * self.theta[len(PRIORS) :]
        p, share = expit(values[:2])
        shape = np.array([p, p * share, np.exp(values[2])])
        return Covariance(self.units, np.exp(logs.clip(max=9)) / np.sqrt(used), shape)

    def warp(self, labels: np.ndarray) -> Warp:
        shift, knee = self.values[3], np.exp(self.values[KNEE])
        return Warp(
            shift, knee, *np.arcsinh((np.array([labels.min(), labels.max()]) - shift) / knee)
        )

    def learned(self, rows: np.ndarray, labels: np.ndarray) -> "Settings":
        """The most probable settings near these. `labels` are standardised, and not all equal."""
        inputs = evened(rows, self.units)

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
            value, slope = Settings(self.units, self.traits, theta).surprise(inputs, labels)
            return value + theta @ theta / 2, slope + theta

        limits = np.tile([-6.0, 6.0], (len(self.theta), 1))
        limits[: len(PRIORS)] = (PRIORS[:, 2:] - PRIORS[:, :1]) / PRIORS[:, 1:2]
        # A sharp bend at a value that many labels share would buy density and explain nothing.
        if np.unique(labels, return_counts=True)[1].max() > max(2, TIED_SHARE * len(labels)):
            limits[KNEE, 0] = -PRIORS[KNEE, 0] / PRIORS[KNEE, 1]
        found = minimize(
            objective,
            self.theta,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(*limits.T),
            options={"maxiter": MOST_STEPS, "maxcor": 30, "ftol": LEAST_GAIN},
        )
        return Settings(self.units, self.traits, found.x)

    def surprise(self, inputs: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log of the evidence, and its gradient in θ."""
        covariance, warp, n = self.covariance, self.warp(labels), len(labels)
        points, warped = inputs * covariance.relevance, warp(labels)
        warped -= warped.mean()
        matrix, pairs = _lower_triangle(covariance, points)
        root = inverse_factor(matrix)
        weights = root.T @ (root @ warped)
        fit, offsets = warped @ weights, labels - warp.shift
        stretch = np.hypot(offsets, warp.knee)  # dt / dz
        value = n / 2 * np.log(fit) - np.log(root.diagonal()).sum() + np.log(stretch).sum()
        # The value moves by Σ pull * dA / 2. Only the lower triangle is made.
        pull = lapack.dlauum(root, lower=True, overwrite_c=True)[0]
        pull = blas.dsyr(-n / fit, weights, lower=True, a=pull, overwrite_a=True)
        by_column, by_shape = _kernel_slopes(points, pairs, covariance.shape, pull)
        by_label = n / fit * (weights - weights.mean())
        by_shift = -(by_label / stretch + offsets / stretch**2).sum()
        by_knee = ((warp.knee / stretch) ** 2 - by_label * offsets / stretch).sum()
        slopes = np.r_[by_shape, by_shift, by_knee, by_column @ self.traits] * PRIORS[:, 1]
        return float(value), np.append(slopes, self.stray * by_column)


class _Pairs(NamedTuple):
    """Of a strip of the points, with themselves and all later ones."""

    strip: slice
    lengths: np.ndarray
    decays: np.ndarray


def _lower_triangle(covariance: Covariance, points: np.ndarray) -> tuple[np.ndarray, list[_Pairs]]:
    """Of A, in Fortran's order. It is made in strips that stay in the cache."""
    upper, pairs = np.zeros((len(points), len(points))), []
    for strip in even_spans(len(points), STRIP_ROWS):
        lengths = np.sqrt(squared_distances(points[strip], points[strip.start :]))
        np.fill_diagonal(lengths, 0)
        pairs.append(_Pairs(strip, lengths, np.exp(-lengths)))
        covariance.of_lengths(lengths, pairs[-1].decays, upper[strip, strip.start :])
    upper[np.diag_indices(len(points))] += covariance.noise
    return upper.T, pairs


def _kernel_slopes(
    points: np.ndarray, pairs: list[_Pairs], shape: np.ndarray, pull: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """In the log of each column's relevance; and in the first three settings."""
    (p, q, noise), by_p, by_q = shape, 0.0, 0.0
    totals, crossed = np.zeros(len(points)), np.zeros(points.shape[1])
    for strip, lengths, decays in pairs:
        later = slice(strip.start, None)
        own = pull.T[strip, later] * decays
        by_p, by_q = by_p + np.vdot(own, lengths), by_q + np.vdot(own * lengths, lengths) / 3
        # k′(r) / r. Copies stay at no distance, whatever the metric.
        own *= (
            (p - 1) / np.where(lengths > 1e-6, lengths, np.inf) + (2 * q / 3 - p) - q / 3 * lengths
        )
        totals[strip] += own.sum(axis=1)
        totals[later] += own.sum(axis=0)
        crossed += (points[strip] * (own @ points[later])).sum(axis=0)
    by_shape = [(1 - p) * (p * by_p + q * by_q), q * (1 - q / p) * by_q, noise * pull.trace() / 2]
    return totals @ points**2 - 2 * crossed, np.array(by_shape)
