"""Which rows lie so near another block that their neighbours may be in it."""

from typing import NamedTuple

import numpy as np

from dal.blocks import Blocks, by_owner, evenly_spaced, strips
from dal.graph.distances import nearest, squared_distances

# The overlap is widened until this share of some rows' true edges has both ends in one partition.
EDGES_KEPT = 0.99
MOST_VISITS = 3
PROBES = 512


class Widths(NamedTuple):
    """The width of a border at which an edge's ends meet, if both travel or only its start."""

    both_ways: float
    one_way: float


def _border_gaps(rows: np.ndarray, home: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """How far each row is from each other block's border, relative to its own centre."""
    centres, (homes, which) = centres.astype(np.float64), np.unique(home, return_inverse=True)
    squares = squared_distances(rows.astype(np.float64), centres)
    between, every = np.sqrt(squared_distances(centres[homes], centres)), np.arange(len(rows))
    own = squares[every, home][:, None]
    gaps = (squares - own) / np.maximum(2 * between[which] * np.sqrt(own), 1e-30)
    gaps[every, home] = np.inf
    return gaps


def border_widths(features: Blocks, centres: np.ndarray, k: int) -> Widths:
    """From the exact neighbours of a few rows. Those within a sample would be far too long."""
    nodes = evenly_spaced(features.n_rows, PROBES)
    probes, homes = features.take(nodes), np.searchsorted(features.starts, nodes, "right") - 1
    blocks = features.each(range(len(features)))
    edges = np.hstack(features.map(_edges_into, blocks, probes, homes, centres, k).compute())
    true = np.argsort(edges[..., 0], axis=1, kind="stable")[:, 1 : k + 1, None]
    needed = np.take_along_axis(edges[..., 1:], true, axis=1).reshape(-1, 2)
    return Widths(*np.quantile(needed, EDGES_KEPT, axis=0).tolist())


def _edges_into(
    rows: np.ndarray, block: int, probes: np.ndarray, homes: np.ndarray, centres: np.ndarray, k: int
) -> np.ndarray:
    """For each probe's nearest rows in one block: the squared length, and the two widths needed."""
    ends, squares = nearest(probes, rows, k + 1)
    outward = _border_gaps(probes, homes, centres)[:, [block]].repeat(ends.shape[1], axis=1)
    back = _border_gaps(rows[ends.ravel()], np.full(ends.size, block), centres)
    back = back[np.arange(ends.size), homes.repeat(ends.shape[1])].reshape(ends.shape)
    outward[homes == block] = 0
    return np.stack([squares, np.minimum(outward, back), outward], axis=2)


def visits(
    rows: np.ndarray, home: np.ndarray | int, centres: np.ndarray, width: float
) -> list[np.ndarray]:
    """For each block, which of these rows, at home elsewhere, join its partition."""
    homes, targets = np.full(len(rows), home), np.empty((len(rows), MOST_VISITS), np.int64)
    for strip in strips(len(rows), 2 * (len(centres) + rows.shape[1])):
        gaps = _border_gaps(rows[strip], homes[strip], centres)
        for visit in range(MOST_VISITS):
            place = np.arange(len(gaps)), gaps.argmin(axis=1)
            targets[strip, visit] = np.where(gaps[place] > width, len(centres), place[1])
            gaps[place] = np.inf
    places = by_owner(targets.ravel(), np.arange(len(centres) + 2))[:-1]
    return [place // MOST_VISITS for place in places]
