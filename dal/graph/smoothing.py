"""Features smoothed along the graph: each step replaces a row by the mean of its neighbours.

With P the row-normalised weights, Sₜ₊₁ = (1 + m) P Sₜ - m Sₜ₋₁. The momentum m lets 6 steps reach
as far as about 10 plain ones, and is stable on every graph.
"""

import numpy as np

from dal.blocks import Blocks
from dal.graph.weights import Graph

MOMENTUM = 0.5
STEPS = 6


def smooth(graph: Graph, features: Blocks) -> Blocks:
    """Columns are independent, so a caller bounds the memory by passing a group of them."""
    earlier = features.persist()
    smoothed = graph.product(earlier, np.divide, graph.degrees).persist()
    for _ in range(STEPS - 1):
        later = graph.product(smoothed, _step, graph.degrees, earlier).persist()
        earlier, smoothed = smoothed, later
    return smoothed


def _step(summed: np.ndarray, degrees: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    summed *= (1 + MOMENTUM) / MOMENTUM / degrees
    summed -= earlier
    summed *= MOMENTUM
    return summed
