"""Which rows lie so near another block that their neighbours may be in it."""

from typing import NamedTuple

import numpy as np

from dal.blocks import Blocks, Parcel, addressed, evenly_spaced, strips
from dal.graph.distances import nearest, squared_norms

# The overlap is widened until this share of some rows' true edges has both ends in one partition.
EDGES_KEPT = 0.99
MOST_VISITS = 3
PROBES = 512
# A probe's neighbours are looked for in this many blocks, which are the nearest.
PROBED_BLOCKS = 24


class Widths(NamedTuple):
    """The width of a border at which an edge's ends meet, if both travel or only its start."""

    both_ways: float
    one_way: float


def _border_gaps(rows: np.ndarray, home: int, centres: np.ndarray) -> np.ndarray:
    """How far each row is from each other block's border, relative to its own centre."""
    offsets, towards = rows - centres[home], centres - centres[home]
    between = np.sqrt(squared_norms(towards))
    gaps = offsets @ (towards / -np.maximum(between, 1e-20)[:, None]).T
    gaps += between / 2
    gaps /= np.maximum(np.sqrt(squared_norms(offsets)), 1e-20)[:, None]
    gaps[:, home] = np.inf
    return gaps


def border_widths(features: Blocks, centres: np.ndarray, k: int) -> Widths:
    """From the exact neighbours of a few rows. Those within a sample would be far too long."""
    nodes = evenly_spaced(features.n_rows, PROBES)
    probes, homes = features.take(nodes), np.searchsorted(features.starts, nodes, "right") - 1
    outward = np.vstack([_border_gaps(probes[homes == h], h, centres) for h in np.unique(homes)])
    outward[np.arange(len(nodes)), homes] = 0
    reach = np.sort(outward, axis=1)[:, :PROBED_BLOCKS][:, -1]
    tasks = features.each((block, gaps, gaps <= reach) for block, gaps in enumerate(outward.T))
    edges = np.hstack(features.map(_edges_into, tasks, probes, homes, centres, k).compute())
    true = np.argsort(edges[..., 0], axis=1, kind="stable")[:, 1 : k + 1, None]
    needed = np.take_along_axis(edges[..., 1:], true, axis=1).reshape(-1, 2)
    return Widths(*np.quantile(needed, EDGES_KEPT, axis=0).tolist())


def _edges_into(
    rows: np.ndarray,
    task: tuple[int, np.ndarray, np.ndarray],
    probes: np.ndarray,
    homes: np.ndarray,
    centres: np.ndarray,
    k: int,
) -> np.ndarray:
    """For each probe's nearest rows in one block: the squared length, and the two widths needed."""
    block, outward, near = task
    ends, squares = nearest(probes[near], rows, k + 1)
    back = _border_gaps(rows[ends.ravel()], block, centres)
    back = back[np.arange(ends.size), homes[near].repeat(ends.shape[1])].reshape(ends.shape)
    out = np.broadcast_to(outward[near, None], ends.shape)
    edges = np.full((len(probes), ends.shape[1], 3), [np.inf, 0, 0])
    edges[near] = np.stack([squares, np.minimum(out, back), out], axis=2)
    return edges


def visits(rows: np.ndarray, home: int, centres: np.ndarray, width: float) -> np.ndarray:
    """For each row of one block, the blocks whose partitions it joins. Their number means none."""
    targets = np.empty((len(rows), MOST_VISITS), np.int64)
    for strip in strips(len(rows), len(centres) + rows.shape[1]):
        gaps = _border_gaps(rows[strip], home, centres)
        for visit in range(MOST_VISITS):
            place = np.arange(len(gaps)), gaps.argmin(axis=1)
            targets[strip, visit] = np.where(gaps[place] > width, len(centres), place[1])
            gaps[place] = np.inf
    return targets


def sent_to(
    targets: np.ndarray, n_blocks: int, rows: np.ndarray, nodes: np.ndarray
) -> list[Parcel | None]:
    """An outbox, in which each row and its node go to all its `targets`."""
    travellers, turn = np.nonzero(targets < n_blocks)
    return addressed(targets[travellers, turn], np.arange(n_blocks + 1), rows, nodes, at=travellers)
