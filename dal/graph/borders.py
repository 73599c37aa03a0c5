"""Which rows lie so near another block that their neighbours may be in it."""

import numpy as np

from dal.blocks import Blocks, evenly_spaced
from dal.graph.distances import nearest, squared_distances

# The overlap is widened until this share of a sample's edges has both ends in one partition.
EDGES_KEPT = 0.98
MOST_VISITS = 3
SAMPLE_ROWS, PROBES, PROBE_TASKS = 32_768, 1024, 4


def _border_gaps(rows: np.ndarray, home: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """How far each row is from each other block's border, relative to its own centre."""
    squares = squared_distances(rows.astype(np.float64), centres.astype(np.float64))
    between = np.sqrt(squared_distances(centres.astype(np.float64), centres))
    every = np.arange(len(rows))
    own = squares[every, home][:, None]
    gaps = (squares - own) / np.maximum(2 * between[home] * np.sqrt(own), 1e-30)
    gaps[every, home] = np.inf
    return gaps


def border_width(features: Blocks, centres: np.ndarray, k: int, both_travel: bool) -> float:
    """The width at which an edge's ends meet, whether both of them travel or only its start.

    A sample's edges are longer than the pool's, so this errs on the safe side.
    """
    nodes = evenly_spaced(features.n_rows, min(SAMPLE_ROWS, (32 << 20) // centres.shape[1]))
    sample, home = features.take(nodes), np.searchsorted(features.starts, nodes, "right") - 1
    probes = Blocks.of(np.array_split(evenly_spaced(len(sample), PROBES), PROBE_TASKS))
    given = Blocks.of([(sample, home)], [1])
    needed = probes.map(_widths_needed, given, centres, k, both_travel).gather()
    return float(np.quantile(needed, EDGES_KEPT))


def _widths_needed(
    starts: np.ndarray,
    given: tuple[np.ndarray, np.ndarray],
    centres: np.ndarray,
    k: int,
    both_travel: bool,
) -> np.ndarray:
    sample, home = given
    ends = nearest(sample[starts], sample, k + 1)[0][:, 1:].ravel()
    starts, needed = np.repeat(starts, len(ends) // len(starts)), np.zeros(len(ends))
    crossing = home[starts] != home[ends]

    def gaps(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        return _border_gaps(sample[rows], home[rows], centres)[np.arange(len(rows)), home[others]]

    starts, ends = starts[crossing], ends[crossing]
    needed[crossing] = np.minimum(gaps(starts, ends), gaps(ends, starts) if both_travel else np.inf)
    return needed


def visits(
    rows: np.ndarray, home: np.ndarray | int, centres: np.ndarray, width: float
) -> list[np.ndarray]:
    """For each block, which of these rows, at home elsewhere, join its partition."""
    gaps = _border_gaps(rows, np.full(len(rows), home), centres)
    targets = np.argsort(gaps, axis=1, kind="stable")[:, :MOST_VISITS]
    targets[np.take_along_axis(gaps, targets, 1) > width] = -1
    return [np.flatnonzero((targets == other).any(axis=1)) for other in range(len(centres))]
