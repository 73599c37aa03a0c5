"""Merges the lists of neighbours that a node got in the partitions that it was in."""

import numba
import numpy as np

from dal.blocks import Parcel

Neighbours = dict[str, np.ndarray]  # `index` and `distance`, nearest first


def merge_lists(nodes: np.ndarray, lists: list[Parcel], k: int) -> Neighbours:
    """The k nearest candidates that are real, distinct and not the node itself.

    A list has some of the consecutive `nodes`, their candidates, and the distances. A node with
    fewer than k has itself, at an infinite distance, in the places left over.
    """
    kept = np.repeat(nodes[:, None], k, axis=1)
    lengths = np.full(kept.shape, np.inf, np.float32)
    for parcel in lists if k else ():
        owners, index, distance = map(np.array, parcel)  # writable, so that one kernel is compiled
        _insert(owners, index, distance, nodes[0], kept, lengths)
    return {"index": kept, "distance": lengths}


@numba.njit(nogil=True, cache=True)
def _insert(
    owners: np.ndarray,
    index: np.ndarray,
    distance: np.ndarray,
    first: int,
    kept: np.ndarray,
    lengths: np.ndarray,
) -> None:
    k = kept.shape[1]
    for entry, owner in enumerate(owners):
        best, bounds = kept[owner - first], lengths[owner - first]
        for other, length in zip(index[entry], distance[entry]):  # noqa: B905
            new, place = other >= 0 and other != owner and length < bounds[k - 1], k - 1
            for earlier in range(k if new else 0):
                new &= best[earlier] != other
            if new:
                while place > 0 and length < bounds[place - 1]:
                    best[place], bounds[place] = best[place - 1], bounds[place - 1]
                    place -= 1
                best[place], bounds[place] = other, length
