"""Each node's nearest neighbours: exact for a small pool, by pynndescent for a large one.

A large pool is searched in overlapping partitions: each block together with the rows of other
blocks that lie near its border. A row's lists from all its partitions are then merged.
"""

import threading
from contextlib import nullcontext

import numba
import numpy as np

from dal.blocks import Blocks, Inbox, spans
from dal.graph.borders import border_width, visits
from dal.graph.distances import nearest
from dal.graph.lists import Found, Neighbours, closest_others, merge_lists, node_numbers

# Up to this many multiplications, comparing all pairs is about as quick as loading pynndescent.
EXACT_WORK = 3e11

_workqueue_lock = threading.Lock()


def is_small(n_nodes: int, n_columns: int) -> bool:
    return n_nodes**2 * (n_columns + 32) <= EXACT_WORK


def find_neighbours(features: Blocks, centres: np.ndarray, k: int) -> Blocks:
    k = min(k, features.n_rows - 1)
    own = node_numbers(features.sizes)
    if is_small(features.n_rows, centres.shape[1]):
        return features.map(_exact, own, Inbox(features.map(_to_everyone, len(features))), k)
    numbers = features.each(range(len(features)))
    width = border_width(features, centres, k, both_travel=True)
    travellers = features.map(visits, numbers, centres, width).persist()
    visitors = Inbox(features.map(_send_rows, own, travellers))
    found = features.map(_descend, own, numbers, visitors, k)
    return own.map(merge_lists, Inbox(found), k)


def _to_everyone(rows: np.ndarray, n_blocks: int) -> list[np.ndarray]:
    return [rows] * n_blocks


def _exact(rows: np.ndarray, nodes: np.ndarray, pool: list[np.ndarray], k: int) -> Neighbours:
    index, squares = nearest(rows, np.concatenate(pool), k + 1)
    return closest_others(nodes, index, np.sqrt(squares), k)


def _send_rows(
    rows: np.ndarray, nodes: np.ndarray, travellers: list[np.ndarray]
) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(rows[chosen], nodes[chosen]) for chosen in travellers]


def _descend(
    rows: np.ndarray,
    nodes: np.ndarray,
    block: int,
    visitors: list[tuple[np.ndarray, np.ndarray]],
    k: int,
) -> list[Found]:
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
