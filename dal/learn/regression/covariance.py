"""The prior of the default regression model, in units of its variance.

With r the distance in a metric that weighs each column, k = 1 + (1 + p r + q r² / 3) e⁻ʳ. The 1
stands for an unknown mean. The rest is a mix of Matérn's kernels of smoothness 1/2, 3/2 and 5/2.
"""

from dataclasses import dataclass

import numpy as np

from dal.graph import squared_distances
from dal.learn.regression.columns import evened

PRIOR_VARIANCE = 2.0


@dataclass(frozen=True, eq=False)
class Covariance:
    units: np.ndarray  # see `column_units`
    relevance: np.ndarray  # each column's weight in the metric
    shape: np.ndarray  # p, q and the variance of the noise

    @property
    def noise(self) -> float:
        return float(self.shape[2])

    def placed(self, rows: np.ndarray) -> np.ndarray:
        """Stored rows as points of the metric, in float64."""
        return evened(rows, self.units) * self.relevance

    def __call__(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        lengths = squared_distances(points, others)
        np.sqrt(lengths, out=lengths)
        values = lengths * (self.shape[1] / 3)
        values += self.shape[0]
        values *= lengths
        values += 1
        values *= np.exp(np.negative(lengths, out=lengths), out=lengths)
        values += 1
        return values

    def among(self, points: np.ndarray) -> np.ndarray:
        """Without the noise. The diagonal is exact, whatever the rounding of the distances."""
        matrix = self(points, points)
        np.fill_diagonal(matrix, PRIOR_VARIANCE)
        return matrix
