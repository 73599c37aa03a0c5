"""Features smoothed along the graph: each step replaces a row by the mean of its neighbours.

With P the row-normalised weights, Sₜ₊₁ = (1 + m) P Sₜ - m Sₜ₋₁. The momentum m lets 6 steps reach
as far as about 10 plain ones, and is stable on every graph.

Columns are independent. Where a task can hold the whole graph, it takes a few of them through all
the steps, and no rows are exchanged. Otherwise all shards work on one group after another.
"""

from itertools import pairwise

import numba
import numpy as np

from dal.blocks import Blocks, Parcel, evenly_spaced, per_wave, spans
from dal.graph.distances import squared_norms
from dal.graph.products import LANES
from dal.graph.shelf import Post
from dal.graph.weights import Graph, Stored

MOMENTUM = 0.5
STEPS = 6
# Nodes times neighbours. Such a graph takes 200 MB in each worker, and a task's columns 500 MB.
WHOLE_GRAPH_LINKS = 15_000_000
TASK_FLOATS = 3 << 20
# The median length is that of this many rows.
MEASURED_ROWS = 65_536


def smooth_by_columns(graph: Graph, features: Blocks, n_columns: int, post: Post) -> Blocks:
    """All columns, at a median length of 1. Each task holds the whole graph."""
    groups = _groups(n_columns, LANES * -(-TASK_FLOATS // (LANES * features.n_rows)))
    floats = features.n_rows * n_columns
    given = post(features.map(_by_group, groups), floats).inbox()
    tasks, measured = Blocks.of(groups, [1] * len(groups)), _measured(features)
    outboxes = tasks.map(_smooth_alone, given, graph.whole(), features.sizes, measured)
    done = post(outboxes, floats).persist()
    squares = done.to(len(features)).field(0).total()
    return features.each([_unit(squares)] * len(features)).map(_side_by_side, done.inbox())


def smooth_by_shards(graph: Graph, features: Blocks, n_columns: int, post: Post) -> Blocks:
    """The same, for a graph of any size. The features are read once, however many the groups."""
    most, floats = per_wave(features.n_rows), features.n_rows * n_columns
    groups = _groups(n_columns, most if most >= n_columns else most // LANES * LANES or LANES // 2)
    given, measured = post(features.map(_by_group, groups), floats), _measured(features)
    squares, parts = np.zeros(len(measured), np.float32), []
    for group in range(len(groups)):
        smoothed = smooth(graph, given.to(group).field(0)).persist()
        squares += smoothed.map(squared_norms).take(measured)
        outboxes = smoothed.map(_by_block, smoothed.each(smoothed.starts[:-1]), features.starts)
        parts.append(post(outboxes, floats).inbox())
        del smoothed, outboxes  # or the next group would need room beside it
    return features.each([_unit(squares)] * len(features)).map(_side_by_side, *parts)


def smooth(graph: Graph, features: Blocks) -> Blocks:
    """One task graph, so that each block of an iterate is dropped as soon as it has served."""
    earlier = features.resized(graph.degrees.sizes).map(np.ascontiguousarray)
    smoothed = graph.product(earlier, np.divide, graph.degrees)
    for _ in range(STEPS - 1):
        earlier, smoothed = smoothed, graph.product(smoothed, _step, graph.degrees, earlier)
    return smoothed


def _smooth_alone(
    _: slice, parcels: list[Parcel], whole: Stored, sizes: list[int], measured: np.ndarray
) -> list[Parcel]:
    """A parcel for each block, and then the squared lengths of the measured rows."""
    columns = Blocks.of([np.concatenate([rows for (rows,) in parcels])])
    (smoothed,) = smooth(Graph(Blocks.of([whole], columns.sizes)), columns).compute()
    return [*((smoothed[span],) for span in spans(sizes)), (squared_norms(smoothed[measured]),)]


def _groups(n_columns: int, width: int) -> list[slice]:
    """Products are quickest for rows of whole cache lines, or of half a line."""
    return [slice(start, start + width) for start in range(0, n_columns, width)]


def _measured(features: Blocks) -> np.ndarray:
    return evenly_spaced(features.n_rows, MEASURED_ROWS)


def _unit(squares: np.ndarray) -> float:
    return float(np.median(squares[squares > 0])) ** -0.5 if squares.any() else 1.0


def _side_by_side(factor: float, *inboxes: list[Parcel]) -> np.ndarray:
    joined = np.hstack([columns for inbox in inboxes for (columns,) in inbox])
    joined *= factor
    return joined


def _by_block(shard: np.ndarray, first: int, starts: np.ndarray) -> list[Parcel | None]:
    """A block lies within one shard."""
    return [(shard[a:b],) if 0 <= a < len(shard) else None for a, b in pairwise(starts - first)]


def _by_group(rows: np.ndarray, groups: list[slice]) -> list[Parcel]:
    return [(rows[:, columns],) for columns in groups]


@numba.njit(nogil=True, cache=True)
def _step(summed: np.ndarray, degrees: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    for row in range(len(summed)):
        own, before, weight = summed[row], earlier[row], np.float32(1 + MOMENTUM) / degrees[row, 0]
        for column in range(len(own)):
            own[column] = weight * own[column] - np.float32(MOMENTUM) * before[column]
    return summed
