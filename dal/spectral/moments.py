"""The weighted mean and scatter of features in blocks, and their principal axes."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from dal.blocks import Blocks, even_spans

RUN_ROWS = 4096
# Variances below this share of the features' squared length are rounding.
LEAST_VARIANCE = 1e-13


class Moments(NamedTuple):
    mass: float
    mean: np.ndarray
    scatter: np.ndarray  # Σ m (φ - mean)(φ - mean)′

    @classmethod
    def of(
        cls, features: Blocks, masses: Blocks | None = None, origin: np.ndarray | int = 0
    ) -> Self:
        """An `origin` near the mean keeps the digits of features that lie far from zero."""
        return cls.from_sums(features.map(moment_sums, masses, origin).total(), origin)

    @classmethod
    def from_sums(cls, sums: np.ndarray, origin: np.ndarray | int = 0) -> Self:
        mass, shift = sums[-1, -1], sums[-1, :-1] / sums[-1, -1]
        return cls(mass, origin + shift, sums[:-1, :-1] - mass * np.outer(shift, shift))

    def axes(self, count: int, constrained: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` falling eigenvalues of the scatter that are not zero, and their vectors.

        If `constrained`, the vectors are at right angles to the mean, so that Σ m φ·w = 0.
        """
        scatter, square = self.scatter, self.mean @ self.mean
        spread = np.trace(scatter)
        if constrained and square * self.mass > LEAST_VARIANCE * spread:
            scatter = scatter - np.outer(scatter @ self.mean, self.mean / square)
            scatter = scatter - np.outer(self.mean / square, self.mean @ scatter)
        floor = LEAST_VARIANCE * (spread + LEAST_VARIANCE * self.mass * square)
        return leading_eigenpairs(scatter, count, floor)


def leading_eigenpairs(
    matrix: np.ndarray, count: int, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` falling eigenvalues above the floor, and their vectors."""
    last = (len(matrix) - count, len(matrix) - 1) if count < len(matrix) // 4 else None
    values, vectors = eigh(matrix, subset_by_index=last, driver="evx" if last else "evd")
    kept = np.flatnonzero(values > floor)[::-1][:count]
    return values[kept], vectors[:, kept]


def gram_of(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σ weight · row′row."""
    weighted = rows * np.sqrt(weights)[:, None]
    return weighted.T @ weighted


def runs(n_rows: int) -> list[slice]:
    return even_spans(n_rows, RUN_ROWS)


def moment_sums(
    features: np.ndarray, masses: np.ndarray | None, origin: np.ndarray | int = 0
) -> np.ndarray:
    """Σ m [φ, 1][φ, 1]′, of features less the origin."""
    width = features.shape[1] + 1
    sums = np.zeros((width, width))
    for run in runs(len(features)):
        rows = np.ones((run.stop - run.start, width), features.dtype)
        np.subtract(features[run], origin, out=rows[:, :-1])
        if masses is not None:
            rows *= np.sqrt(masses[run])[:, None]
        sums += rows.T @ rows
    return sums
