"""A linear model on features Φ in row blocks: what is still uncertain, and what a row would tell.

With C the covariance of its coefficients and G = Σᵢ wᵢ φᵢφᵢ′ over the targets, the variance of its
predictions is tr CG. Measuring φ with noise μ removes φ′CGCφ / (φ′Cφ + μ) of it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dal.blocks import Blocks, strips
from dal.solvers import inverse_factor


@dataclass(frozen=True, eq=False)
class Posterior:
    """C = TT′, where T is `basis`. It is chosen so that T′GT is diagonal, with this `spectrum`."""

    features: Blocks
    take: Callable[[np.ndarray], np.ndarray]  # the features of some rows
    basis: np.ndarray
    spectrum: np.ndarray
    noise: float

    @classmethod
    def prior(
        cls,
        features: Blocks,
        gram: np.ndarray,
        noise: float,
        take: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Self:
        spectrum, basis = np.linalg.eigh(gram)
        return cls(features, take or features.take, basis, np.maximum(spectrum, 0), noise)

    @property
    def variance(self) -> float:
        return float(self.spectrum.sum())

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """Features in which C is the identity and G is diagonal."""
        return self.take(rows) @ self.basis

    def changed(self, factor: np.ndarray) -> Self:
        """The model whose covariance, in these coordinates, is factor factor′."""
        spectrum, rotation = np.linalg.eigh((factor.T * self.spectrum) @ factor)
        return replace(self, basis=self.basis @ factor @ rotation, spectrum=np.maximum(spectrum, 0))

    def given(self, rows: np.ndarray) -> Self:
        """The model once these rows have been measured."""
        if not len(rows):
            return self
        measured = self.coordinates(rows)
        precision = measured.T @ measured / self.noise
        # Rounding must not make it indefinite, however small the noise.
        np.fill_diagonal(precision, 1 + (1 + 1e-12) * precision.diagonal())
        return self.changed(inverse_factor(precision).T)

    def gains(self) -> np.ndarray:
        """The variance that each row would remove. One pass over the pool."""
        return self.features.map(_gains, self.basis, self.spectrum, self.noise).gather()


def weighted_gram(features: Blocks, weights: np.ndarray) -> np.ndarray:
    return features.map(_gram, features.split(weights)).total()


def highest(scores: np.ndarray, among: np.ndarray, n: int) -> np.ndarray:
    """The indices, in rising order, of the n highest scores inside the mask."""
    rows = np.flatnonzero(among)
    return rows if len(rows) <= n else np.sort(rows[np.argpartition(scores[rows], -n)[-n:]])


def _gram(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    roots, gram = np.sqrt(weights).astype(features.dtype)[:, None], np.zeros(1)
    for strip in strips(len(features), features.shape[1] // 4):
        scaled = features[strip] * roots[strip]
        gram = gram + scaled.T @ scaled
    return gram


def _gains(
    features: np.ndarray, basis: np.ndarray, spectrum: np.ndarray, noise: float
) -> np.ndarray:
    sums = np.empty((len(features), 2), features.dtype)
    weights = np.stack([spectrum, np.ones(len(spectrum))], axis=1).astype(features.dtype)
    basis = basis.astype(features.dtype)
    for strip in strips(*features.shape):
        squares = features[strip] @ basis
        sums[strip] = np.square(squares, out=squares) @ weights
    return sums[:, 0] / (sums[:, 1] + noise)
