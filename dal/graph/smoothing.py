"""Features smoothed along the graph: S ← r X + (1 - r) P S, with P the row-normalised weights."""

import numpy as np

from dal.blocks import Blocks
from dal.graph.weights import Graph

RESTART = 0.2
STEPS = 6


def smooth(graph: Graph, features: Blocks, steps: int = STEPS, restart: float = RESTART) -> Blocks:
    """Columns are independent, so a caller bounds the memory by passing a group of them."""
    smoothed = features = features.persist()
    for _ in range(steps):
        smoothed = graph.product(smoothed, _mix, graph.degrees, features, restart).persist()
    return smoothed


def _mix(
    summed: np.ndarray, degrees: np.ndarray, features: np.ndarray, restart: float
) -> np.ndarray:
    summed *= (1 - restart) / restart / degrees
    summed += features
    summed *= restart
    return summed
