"""Each node's nearest neighbours: exact for a small pool, by pynndescent for a large one.

A large pool is searched in overlapping partitions: each block together with the rows of other
blocks that lie near its border. A row's lists from all its partitions are then merged.
"""

import threading
from contextlib import nullcontext

import numba
import numpy as np

from dal.blocks import Blocks, Inbox, evenly_spaced, spans
from dal.graph.distances import nearest, squared_distances

# Up to this many multiplications, comparing all pairs is about as quick as loading pynndescent.
EXACT_WORK = 3e11
# The overlap is widened until this share of a sample's edges has both ends in one partition.
EDGES_KEPT = 0.98
MOST_VISITS = 3
SAMPLE_ROWS, PROBES = 32_768, 1024

Neighbours = dict[str, np.ndarray]  # `index` and `distance`, nearest first

_workqueue_lock = threading.Lock()


def is_small(n_nodes: int, n_columns: int) -> bool:
    return n_nodes**2 * (n_columns + 32) <= EXACT_WORK


def find_neighbours(features: Blocks, centres: np.ndarray, k: int) -> Blocks:
    k = min(k, features.n_rows - 1)
    own = features.each(
        np.arange(*span.indices(span.stop), dtype=np.int32) for span in spans(features.sizes)
    )
    if is_small(features.n_rows, centres.shape[1]):
        return features.map(_exact, own, Inbox(features.map(_to_everyone, len(features))), k)
    numbers = features.each(range(len(features)))
    width = _border_width(features, centres, k)
    visits = features.map(_visits, numbers, centres, width).persist()
    visitors = Inbox(features.map(_send_rows, own, visits))
    found = features.map(_descend, own, numbers, visitors, k)
    return own.map(_merge, Inbox(found), k)


def _to_everyone(rows: np.ndarray, n_blocks: int) -> list[np.ndarray]:
    return [rows] * n_blocks


def _exact(rows: np.ndarray, nodes: np.ndarray, pool: list[np.ndarray], k: int) -> Neighbours:
    index, squares = nearest(rows, np.concatenate(pool), k + 1)
    return _closest_others(nodes, index, np.sqrt(squares), k)


def _border_gaps(rows: np.ndarray, home: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """How far each row is from each other block's border, relative to its own centre."""
    squares = squared_distances(rows.astype(np.float64), centres.astype(np.float64))
    between = np.sqrt(squared_distances(centres.astype(np.float64), centres))
    every = np.arange(len(rows))
    own = squares[every, home][:, None]
    gaps = (squares - own) / np.maximum(2 * between[home] * np.sqrt(own), 1e-30)
    gaps[every, home] = np.inf
    return gaps


def _border_width(features: Blocks, centres: np.ndarray, k: int) -> float:
    """A sample's edges are longer than the pool's, so this width errs on the safe side."""
    nodes = evenly_spaced(features.n_rows, min(SAMPLE_ROWS, (32 << 20) // centres.shape[1]))
    sample, home = features.take(nodes), np.searchsorted(features.starts, nodes, "right") - 1
    gaps = _border_gaps(sample, home, centres)
    starts = evenly_spaced(len(sample), PROBES)[:, None]
    ends = nearest(sample[starts[:, 0]], sample, k + 1)[0][:, 1:]
    needed = np.minimum(gaps[starts, home[ends]], gaps[ends, home[starts]])
    return float(np.quantile(np.where(home[starts] == home[ends], 0, needed), EDGES_KEPT))


def _visits(rows: np.ndarray, block: int, centres: np.ndarray, width: float) -> list[np.ndarray]:
    """For each block, which of these rows join its partition."""
    gaps = _border_gaps(rows, np.full(len(rows), block), centres)
    targets = np.argsort(gaps, axis=1, kind="stable")[:, :MOST_VISITS]
    targets[np.take_along_axis(gaps, targets, 1) > width] = -1
    return [np.flatnonzero((targets == other).any(axis=1)) for other in range(len(centres))]


def _send_rows(
    rows: np.ndarray, nodes: np.ndarray, visits: list[np.ndarray]
) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(rows[chosen], nodes[chosen]) for chosen in visits]


def _descend(
    rows: np.ndarray,
    nodes: np.ndarray,
    block: int,
    visitors: list[tuple[np.ndarray, np.ndarray]],
    k: int,
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Search one partition, and address each row's list to the row's own block."""
    groups = [*visitors[:block], (rows, nodes), *visitors[block + 1 :]]
    rows, nodes = (np.concatenate(part) for part in zip(*groups, strict=True))
    index, distance = _nn_descent(rows, k + 1)
    index = np.where(index < 0, -1, nodes[index]).astype(np.int32)
    return [(nodes[s], index[s], distance[s]) for s in spans([len(g[1]) for g in groups])]


def _nn_descent(rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    if len(rows) < 2048:
        index, squares = nearest(rows, rows, k)
        return index, np.sqrt(squares)
    from pynndescent import NNDescent

    numba.get_num_threads()  # chooses the threading layer
    # Two threads inside numba's fallback layer would abort the process.
    with _workqueue_lock if numba.threading_layer() == "workqueue" else nullcontext():
        search = NNDescent(
            rows, n_neighbors=k + 2, n_trees=8, leaf_size=128, delta=0.02, n_jobs=1, random_state=0
        )
    index, distance = search.neighbor_graph
    return index[:, :k], distance[:, :k].astype(np.float32)


def _merge(
    nodes: np.ndarray, lists: list[tuple[np.ndarray, np.ndarray, np.ndarray]], k: int
) -> Neighbours:
    index = np.full((len(nodes), (1 + MOST_VISITS) * (k + 1)), -1, np.int32)
    distance = np.full(index.shape, np.inf, np.float32)
    filled = np.zeros(len(nodes), np.int64)
    for owners, found, lengths in lists:
        rows = owners - nodes[0]
        places = rows[:, None], filled[rows, None] + np.arange(found.shape[1])
        index[places], distance[places] = found, lengths
        filled[rows] += found.shape[1]
    return _closest_others(nodes, index, distance, k)


def _closest_others(
    nodes: np.ndarray, index: np.ndarray, distance: np.ndarray, k: int
) -> Neighbours:
    """The k nearest candidates that are real, distinct and not the node itself.

    A node with fewer has itself, at an infinite distance, in the places left over.
    """
    best = {
        "index": np.repeat(nodes[:, None], k, axis=1),
        "distance": np.full((len(nodes), k), np.inf, np.float32),
    }
    if k:
        _insert(nodes, index, distance, best["index"], best["distance"])
    return best


@numba.njit(nogil=True, cache=True)
def _insert(
    nodes: np.ndarray,
    index: np.ndarray,
    distance: np.ndarray,
    kept: np.ndarray,
    lengths: np.ndarray,
) -> None:
    k = kept.shape[1]
    for row in range(len(nodes)):
        for column in range(index.shape[1]):
            other, length, place = index[row, column], distance[row, column], k - 1
            new = other >= 0 and other != nodes[row] and length < lengths[row, place]
            for earlier in range(k if new else 0):
                new &= kept[row, earlier] != other
            if new:
                while place > 0 and length < lengths[row, place - 1]:
                    kept[row, place], lengths[row, place] = (
                        kept[row, place - 1],
                        lengths[row, place - 1],
                    )
                    place -= 1
                kept[row, place], lengths[row, place] = other, length
