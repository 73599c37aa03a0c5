"""The square loss in closed form. One eigendecomposition serves every ridge.

With K = U diag(λ) U′, the fitted values are H y for H = U diag(λ / (λ + ridge)) U′, and a fit
without row i misses it by (y - H y)ᵢ / (1 - Hᵢᵢ). A bias centres K, and adds 11′ / n to H.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Spectrum:
    values: np.ndarray  # λ
    vectors: np.ndarray  # U
    axes: np.ndarray  # the weights of a fit are axes @ (U′y / (λ + ridge))
    centre: np.ndarray | None  # the mean of what the weights multiply; None without a bias

    @classmethod
    def of_kernel(cls, kernel: np.ndarray, bias: bool) -> Self:
        """The weights are those of the kernel's columns."""
        values, vectors = np.linalg.eigh(centred(kernel) if bias else kernel)
        axes = vectors - vectors.mean(axis=0) if bias else vectors
        return cls(np.maximum(values, 0), vectors, axes, kernel.mean(axis=0) if bias else None)

    @classmethod
    def of_features(cls, features: np.ndarray, bias: bool) -> Self:
        """For K = ΦΦ′. The weights are those of the features."""
        centre = features.mean(axis=0, dtype=np.float64)
        features = features - bias * centre
        values, right = np.linalg.eigh(features.T @ features)
        kept = values > 1e-14 * values[-1]
        roots, right = np.sqrt(values[kept]), right[:, kept]
        return cls(
            values[kept], features @ (right / roots), right * roots, centre if bias else None
        )

    def solve(self, targets: np.ndarray, ridge: float) -> np.ndarray:
        """A column of weights for each column of the targets, with its bias last."""
        mean = self._mean(targets)
        weights = self.axes @ (self.vectors.T @ (targets - mean) / (self.values + ridge)[:, None])
        return np.vstack([weights, mean if self.centre is None else mean - self.centre @ weights])

    def left_out(self, targets: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        """What a fit to the other rows leaves of each row's targets: rows × ridges × columns."""
        targets, values = targets - self._mean(targets), self.values[:, None]
        kept = values / (values + ridges)
        shrunk = kept[:, :, None] * (self.vectors.T @ targets)[:, None]
        residuals = targets[:, None] - np.tensordot(self.vectors, shrunk, 1)
        leverage = self.vectors**2 @ kept + (self.centre is not None) / len(targets)
        return residuals / np.maximum(1 - leverage, 1e-15)[:, :, None]

    def _mean(self, targets: np.ndarray) -> np.ndarray:
        return targets.mean(axis=0) * (self.centre is not None)


def centred(kernel: np.ndarray) -> np.ndarray:
    """The kernel of the features less their mean. Under a free bias it gives the same fits."""
    means = kernel.mean(axis=0)
    return kernel - means - means[:, None] + means.mean()
