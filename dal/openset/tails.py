"""The two extreme-value laws, fitted to the tails of scores."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax


class Weibull(NamedTuple):
    """The law of z = x - origin: it exceeds z with probability exp(-(z / scale)^shape).

    The fields may be arrays, which are broadcast against x.
    """

    origin: float | np.ndarray
    scale: float | np.ndarray
    shape: float | np.ndarray

    @classmethod
    def of_highest(cls, values: np.ndarray, count: int, steepest: float) -> Self:
        """By maximum likelihood, on the highest values shifted to start at 1.

        The shape is at most `steepest`: that of equal values would be infinite.
        """
        tail = np.sort(values.astype(np.float64))[-count:]
        logs = np.log(tail - tail[0] + 1)
        below_top = logs - logs[-1]

        def slope(shape: float) -> float:
            powers = np.exp(shape * below_top)
            return 1 / shape + below_top.mean() - powers @ below_top / powers.sum()

        shape = steepest if slope(steepest) >= 0 else brentq(slope, 1e-3, steepest)
        scale = np.exp(logs[-1]) * np.mean(np.exp(shape * below_top)) ** (1 / shape)
        return cls(tail[0] - 1, scale, shape)

    def log_hazard(self, values: np.ndarray) -> np.ndarray:
        """log (z / scale)^shape, which keeps its order where the probability rounds to 0 or 1."""
        return self.shape * np.log(np.maximum(values - self.origin, 1e-3) / self.scale)


class Pareto(NamedTuple):
    """The generalised Pareto law of the excess over `origin`, with SciPy's sign of the shape."""

    origin: float | np.ndarray
    scale: float | np.ndarray
    shape: float | np.ndarray

    @classmethod
    def of_highest(cls, values: np.ndarray, share: float) -> Self:
        """By Zhang and Stephens's estimate, which unlike maximum likelihood always exists.

        It averages θ = -shape / scale over a grid, weighted by the profile likelihood.
        """
        origin = float(np.quantile(values, 1 - share))
        excess = np.sort(values[values > origin].astype(np.float64)) - origin
        if not len(excess):
            return cls(origin, 1.0, 1.0)
        points = 30 + int(np.sqrt(len(excess)))
        steps = 1 - np.sqrt(points / (np.arange(points) + 0.5))
        grid = 1 / excess[-1] + steps / (3 * excess[len(excess) // 4])
        shapes = np.log1p(-grid[:, None] * excess).mean(axis=1)
        theta = grid @ softmax(len(excess) * (np.log(-grid / shapes) - shapes - 1))
        shape = np.log1p(-theta * excess).mean()
        return cls(origin, -shape / theta, shape)

    def cdf(self, values: np.ndarray) -> np.ndarray:
        reduced = self.shape * np.maximum(values - self.origin, 0) / self.scale
        return -np.expm1(-np.log1p(np.maximum(reduced, 1e-12 - 1)) / self.shape)
