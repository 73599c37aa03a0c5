"""A smooth loss on Nyström features, and the one pass over rows that its derivatives need.

The features Φ = K P are never formed. A pass makes a strip of K at a time, and multiplies it by a
few columns. Weights have a column for each output, and their last row is the bias.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dal.blocks import strips
from dal.kernels import FeatureMap
from dal.learn.tikhonov.losses import Loss


@dataclass(frozen=True, eq=False)
class Problem:
    loss: Loss
    features: FeatureMap
    ridge: float
    bias: bool = True

    @property
    def stiffness(self) -> np.ndarray:
        """The penalty's curvature in each row of the weights."""
        return np.append(np.full(self.features.rank, 2 * self.ridge), not self.bias)[:, None]

    def pulled_back(
        self, rows: np.ndarray, weights: np.ndarray, of_scores: Callable[..., np.ndarray]
    ) -> np.ndarray:
        """[Φ, 1]′ of_scores(strip, scores), summed over the strips."""
        basis, coefficients = self.features.basis(), self.features.projection @ weights[:-1]
        coefficients = coefficients.astype(basis(rows[:1]).dtype)
        sums = np.zeros((weights.shape[1], len(coefficients) + 1))
        for strip in strips(len(rows), len(coefficients)):
            kernel = basis(rows[strip])
            values = of_scores(strip, kernel @ coefficients + self.bias * weights[-1])
            sums[:, :-1] += values.T.astype(kernel.dtype) @ kernel
            sums[:, -1] += self.bias * values.sum(axis=0)
        return np.vstack([(sums[:, :-1] @ self.features.projection).T, sums[:, -1]])
