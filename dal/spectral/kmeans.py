"""Weighted k-means on a sample that is here."""

import numpy as np
from scipy import sparse

from dal.blocks import in_parallel, in_this_process
from dal.graph import squared_distances, squared_norms
from dal.graph.clusters import closest

STEPS = 100


def group_sums(values: np.ndarray, weights: np.ndarray, groups: np.ndarray, n: int) -> np.ndarray:
    """Σ weight · row over each of n groups."""
    cells = weights, groups, np.arange(len(groups) + 1)
    return sparse.csc_array(cells, (n, len(groups))) @ values


def settle(
    points: np.ndarray, weights: np.ndarray, centres: np.ndarray, steps: int, pins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lloyd's steps, and each point's centre. A point with a pin from 0 stays with that centre."""
    member = np.full(len(points), -1)
    for _ in range(steps):
        earlier, member = member, np.where(pins < 0, closest(points, centres), pins)
        if np.array_equal(earlier, member):
            break
        sizes = np.bincount(member, weights, len(centres))[:, None]
        sums = group_sums(points, weights, member, len(centres))
        centres = np.divide(sums, sizes, out=centres.copy(), where=sizes > 0)
    return centres, member


def best_centres(
    points: np.ndarray,
    weights: np.ndarray,
    pins: np.ndarray,
    count: int,
    restarts: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The tightest of several runs. The first centres are those that `pins` name."""
    n_pinned, pinned = pins.max() + 1, pins >= 0
    known = group_sums(points[pinned], weights[pinned], pins[pinned], n_pinned)
    known /= np.bincount(pins[pinned], weights[pinned], n_pinned)[:, None]

    def run(own: np.random.Generator) -> tuple[float, np.ndarray]:
        start = _seeded(points, weights * ~pinned, known, count, own)
        centres, member = settle(points, weights, start, STEPS, pins)
        return weights @ squared_norms(points - centres[member]), centres

    with in_this_process():
        runs = in_parallel(run, rng.spawn(restarts if n_pinned < count else 1))
    return min(runs, key=lambda found: found[0])[1]


def _seeded(
    points: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Greedy k-means++: of a few points drawn by their squared distance, add the best."""
    squares = squared_distances(points, centres).min(
        axis=1, initial=4 * squared_norms(points).max()
    )
    while len(centres) < count and (total := weights @ squares) > 0:
        drawn = points[rng.choice(len(points), 4, p=weights * squares / total)]
        after = np.minimum(squares, squared_distances(drawn, points))
        best = (after @ weights).argmin()
        centres, squares = np.vstack([centres, drawn[best]]), after[best]
    return centres
