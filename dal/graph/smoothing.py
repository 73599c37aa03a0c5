"""Features smoothed along the graph: each step replaces a row by the mean of its neighbours.

With P the row-normalised weights, Sₜ₊₁ = (1 + m) P Sₜ - m Sₜ₋₁. The momentum m lets 6 steps reach
as far as about 10 plain ones, and is stable on every graph.
"""

import numpy as np

from dal.blocks import Blocks, Parcel, waves
from dal.graph.distances import squared_norms
from dal.graph.shelf import Post
from dal.graph.weights import Graph

MOMENTUM = 0.5
STEPS = 6
# A product takes as long for fewer columns as for this many.
FEWEST_COLUMNS = 8


def column_groups(n_nodes: int, n_columns: int) -> list[slice]:
    """Columns are independent, so smoothing them a group at a time bounds the memory."""
    return waves(n_columns, n_nodes, FEWEST_COLUMNS)


def smooth_features(graph: Graph, features: Blocks, n_columns: int, post: Post) -> Blocks:
    """All columns, at a median length of 1. The features are read once, however many the groups."""
    groups, floats = column_groups(features.n_rows, n_columns), features.n_rows * n_columns
    given, done = post(features.map(_by_group, groups), floats), []
    totals = np.zeros(features.n_rows, np.float32)
    for group in range(len(groups)):
        smoothed = smooth(graph, given.to(group).field(0)).persist()
        totals += smoothed.map(squared_norms).gather()
        done.append(post(smoothed.resized(features.sizes).map(_by_group, [slice(None)]), floats))
        del smoothed  # or the next group would need room beside it
    length = float(np.sqrt(np.median(totals[totals > 0]))) if totals.any() else 1.0
    parts = [mail.to(0).field(0) for mail in done]
    return features.each([1 / length] * len(features)).map(_side_by_side, *parts)


def smooth(graph: Graph, features: Blocks) -> Blocks:
    """One task graph, so that each block of an iterate is dropped as soon as it has served."""
    earlier = features.resized(graph.degrees.sizes).map(np.ascontiguousarray)
    smoothed = graph.product(earlier, np.divide, graph.degrees)
    for _ in range(STEPS - 1):
        earlier, smoothed = smoothed, graph.product(smoothed, _step, graph.degrees, earlier)
    return smoothed


def _side_by_side(factor: float, *groups: np.ndarray) -> np.ndarray:
    joined = np.hstack(groups)
    joined *= factor
    return joined


def _by_group(rows: np.ndarray, groups: list[slice]) -> list[Parcel]:
    return [(rows[:, columns],) for columns in groups]


def _step(summed: np.ndarray, degrees: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    summed *= (1 + MOMENTUM) / MOMENTUM / degrees
    summed -= earlier
    summed *= MOMENTUM
    return summed
