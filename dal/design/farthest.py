"""Farthest-first picks, which are what finds rare classes."""

import numpy as np

from dal.design.protocol import Round
from dal.graph import nearest, squared_distances, squared_norms

FEWEST_CANDIDATES = 2000
PICKS_PER_PASS = 256


def farthest_first(round: Round, n: int) -> tuple[np.ndarray, np.ndarray]:
    """n nodes, each the farthest from the labelled, pending and earlier ones; and that distance."""
    features = round.space.features
    labels = len(round.labelled.nodes) > 0
    distance = round.beliefs.distance if labels else np.sqrt(features.map(squared_norms).gather())
    # The farthest rows may all lie together, so a random sample stands by for the later picks.
    size = max(FEWEST_CANDIDATES, 2 * n)
    nodes = np.union1d(round.best(distance, size), round.best(round.uniform("farthest"), size))
    rows, squares = features.take(nodes), distance[nodes].astype(np.float64) ** 2
    if len(round.pending):
        squares = np.minimum(squares, nearest(rows, features.take(round.pending))[1][:, 0])
    picks, gaps = _traverse(rows, squares, n)
    return nodes[picks], np.sqrt(gaps)


def _traverse(rows: np.ndarray, squares: np.ndarray, n: int) -> tuple[list[int], list[float]]:
    """Distances only fall, so the leaders can be picked among themselves while they stay ahead."""
    picks: list[int] = []
    gaps: list[float] = []
    while len(picks) < n:
        leaders = np.argsort(-squares, kind="stable")[:PICKS_PER_PASS]
        own, floor, first = squares[leaders], max(0, squares[leaders[-1]]), len(picks)
        between = squared_distances(rows[leaders].astype(np.float64), rows[leaders])
        while len(picks) < n and own.max() >= floor:
            best = own.argmax()
            picks.append(leaders[best])
            gaps.append(own[best])
            own = np.minimum(own, between[best])
            own[best] = -1
        squares = np.minimum(squares, nearest(rows, rows[picks[first:]])[1][:, 0])
        squares[picks[first:]] = -1
    return picks, gaps
