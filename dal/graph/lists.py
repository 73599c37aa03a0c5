"""Merges the lists of neighbours that a node got in the partitions that it was in."""

import numba
import numpy as np

from dal.blocks import Blocks, spans
from dal.graph.borders import MOST_VISITS

Neighbours = dict[str, np.ndarray]  # `index` and `distance`, nearest first
Found = tuple[np.ndarray, np.ndarray, np.ndarray]  # nodes, their candidates, and the distances


def node_numbers(sizes: list[int]) -> Blocks:
    return Blocks.of([np.arange(span.start, span.stop, dtype=np.int32) for span in spans(sizes)])


def merge_lists(nodes: np.ndarray, lists: list[Found], k: int) -> Neighbours:
    index = np.full((len(nodes), (1 + MOST_VISITS) * (k + 1)), -1, np.int32)
    distance = np.full(index.shape, np.inf, np.float32)
    filled = np.zeros(len(nodes), np.int64)
    for owners, found, lengths in lists:
        rows = owners - nodes[0]
        places = rows[:, None], filled[rows, None] + np.arange(found.shape[1])
        index[places], distance[places] = found, lengths
        filled[rows] += found.shape[1]
    return closest_others(nodes, index, distance, k)


def closest_others(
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
