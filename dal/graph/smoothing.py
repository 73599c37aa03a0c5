"""Features smoothed along the graph: each step replaces a row by the mean of its neighbours.

With P the row-normalised weights, Sₜ₊₁ = (1 + m) P Sₜ - m Sₜ₋₁. The momentum m lets 6 steps reach
as far as about 10 plain ones, and is stable on every graph.
"""

import numpy as np

from dal.blocks import Blocks, Mail, Parcel, persisted, waves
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
    given, squares = post(features.map(_by_group, groups), floats), None
    done: list[Mail] = []
    for group in range(len(groups)):
        smoothed = smooth(graph, given.to(group).field(0))
        squares = smoothed.map(_add_squares, squares).persist()
        done.append(post(smoothed.resized(features.sizes).map(_by_group, [slice(None)]), floats))
    assert squares is not None
    totals = squares.gather()
    length = float(np.sqrt(np.median(totals[totals > 0]))) if totals.any() else 1.0
    parts = [mail.to(0).field(0) for mail in done]
    return features.each([1 / length] * len(features)).map(_side_by_side, *parts)


def smooth(graph: Graph, features: Blocks) -> Blocks:
    earlier = features.resized(graph.degrees.sizes).map(np.ascontiguousarray)
    earlier, smoothed = persisted(earlier, graph.product(earlier, np.divide, graph.degrees))
    for _ in range(STEPS - 1):
        later = graph.product(smoothed, _step, graph.degrees, earlier).persist()
        earlier, smoothed = smoothed, later
    return smoothed


def _side_by_side(factor: float, *groups: np.ndarray) -> np.ndarray:
    joined = np.hstack(groups)
    joined *= factor
    return joined


def _by_group(rows: np.ndarray, groups: list[slice]) -> list[Parcel]:
    return [(rows[:, columns],) for columns in groups]


def _add_squares(values: np.ndarray, earlier: np.ndarray | None) -> np.ndarray:
    return squared_norms(values) + (0 if earlier is None else earlier)


def _step(summed: np.ndarray, degrees: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    summed *= (1 + MOMENTUM) / MOMENTUM / degrees
    summed -= earlier
    summed *= MOMENTUM
    return summed
