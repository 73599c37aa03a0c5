"""The prior of the default regression model, in units of its variance.

With r the distance in a metric that weighs each column, k = 1 + (1 + p r + q r² / 3) e⁻ʳ. The 1
stands for an unknown mean. The rest is a mix of Matérn's kernels of smoothness 1/2, 3/2 and 5/2.
"""

from dataclasses import dataclass

import numpy as np

from dal.blocks import strips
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

    def __call__(
        self, points: np.ndarray, others: np.ndarray, dtype: type = np.float64
    ) -> np.ndarray:
        """Distances take float64 whatever the type, as their root magnifies the rounding near 0."""
        values: np.ndarray = squared_distances(points, others).astype(dtype, copy=False)
        for strip in strips(len(points), 8 * len(others)):
            lengths = np.sqrt(values[strip])
            self.of_lengths(lengths, np.exp(-lengths), values[strip])
        return values

    def of_lengths(self, lengths: np.ndarray, decays: np.ndarray, out: np.ndarray) -> None:
        """From r and e⁻ʳ."""
        p, q, _ = self.shape.tolist()
        np.multiply(lengths, q / 3, out=out)
        out += p
        out *= lengths
        out += 1
        out *= decays
        out += 1

    def among(self, points: np.ndarray) -> np.ndarray:
        """Without the noise. The diagonal is exact, whatever the rounding of the distances."""
        matrix = self(points, points)
        np.fill_diagonal(matrix, PRIOR_VARIANCE)
        return matrix
