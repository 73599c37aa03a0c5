"""Each node's nearest neighbours: exact for a small pool, by pynndescent for a large one.

A large pool is searched in overlapping partitions: each block together with the rows of other
blocks that lie near its border. A row's lists from all its partitions are then merged.
"""

import threading
from contextlib import nullcontext

import numba
import numpy as np

from dal.blocks import Blocks, Parcel, addressed
from dal.graph.borders import sent_to, visits
from dal.graph.distances import nearest
from dal.graph.layout import node_numbers
from dal.graph.lists import Neighbours, merge_lists
from dal.graph.shelf import Post

# Up to this many multiplications, comparing all pairs is about as quick as loading pynndescent.
EXACT_WORK = 3e11
# A progressive build first sorts every column, which on a partition costs more than it saves.
DESCENT = {"n_trees": 8, "leaf_size": 128, "delta": 0.02, "progressive_build": False}

_workqueue_lock = threading.Lock()


def is_small(n_nodes: int, n_columns: int) -> bool:
    return n_nodes**2 * (n_columns + 32) <= EXACT_WORK


def exact_neighbours(features: Blocks, k: int) -> Blocks:
    pool = features.resized([features.n_rows])
    return features.map(_exact, node_numbers(features.sizes), pool, min(k, features.n_rows - 1))


def find_neighbours(
    features: Blocks, centres: np.ndarray, width: float, k: int, post: Post
) -> Blocks:
    own, numbers = node_numbers(features.sizes), features.each(range(len(features)))
    travellers = features.map(_send_rows, own, numbers, centres, width)
    visitors = post(travellers, features.n_rows * centres.shape[1]).delivered(features)
    found = features.map(_descend, numbers, visitors, features.starts, k).shared_out()
    return own.map(merge_lists, post(found, features.n_rows * 5 * k).inbox(), k)


def _exact(rows: np.ndarray, nodes: np.ndarray, pool: np.ndarray, k: int) -> Neighbours:
    index, squares = nearest(rows, pool, k + 1)
    return merge_lists(nodes, [(nodes, index, np.sqrt(squares))], k)


def _send_rows(
    rows: np.ndarray, nodes: np.ndarray, block: int, centres: np.ndarray, width: float
) -> list[Parcel | None]:
    return sent_to(visits(rows, block, centres, width), len(centres), rows, nodes)


def _descend(
    rows: np.ndarray, block: int, visitors: list[Parcel], starts: np.ndarray, k: int
) -> list[Parcel | None]:
    """Search one partition, and address each row's list to the row's own block."""
    nodes = np.arange(starts[block], starts[block + 1], dtype=np.int32)
    rows, nodes = map(np.concatenate, zip((rows, nodes), *visitors, strict=True))
    index, distance = _nn_descent(rows, k + 1)
    index = np.where(index < 0, -1, nodes[index]).astype(np.int32)
    return addressed(nodes, starts, nodes, index, distance)


def _nn_descent(rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    if len(rows) < 2048:
        index, squares = nearest(rows, rows, k)
        return index, np.sqrt(squares)
    from pynndescent import NNDescent

    numba.get_num_threads()  # chooses the threading layer
    # Two threads inside numba's fallback layer would abort the process.
    with _workqueue_lock if numba.threading_layer() == "workqueue" else nullcontext():
        search = NNDescent(rows, n_neighbors=k + 2, n_jobs=1, random_state=0, **DESCENT)
    index, distance = search.neighbor_graph
    return index[:, :k], distance[:, :k].astype(np.float32)
