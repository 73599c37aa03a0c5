"""Farthest-first picks, which are what finds rare classes."""

import numpy as np

from dal.design.protocol import Round
from dal.graph import nearest, squared_distances, squared_norms

FEWEST_CANDIDATES = 2000
PICKS_PER_PASS = 256


def farthest_first(round: Round, n: int, weights: np.ndarray) -> np.ndarray:
    """n nodes, each of the largest weighted distance to the labelled, pending and earlier ones."""
    features = round.space.features
    labels = len(round.labelled.nodes) > 0
    distance = round.beliefs.distance if labels else np.sqrt(features.map(squared_norms).gather())
    # The farthest rows may all lie together, so a random sample stands by for the later picks.
    size = max(FEWEST_CANDIDATES, 2 * n)
    farthest = round.best(weights * distance, size)
    nodes = np.union1d(farthest, round.best(round.uniform("farthest"), size))
    rows, squares = features.take(nodes), distance[nodes].astype(np.float64) ** 2
    if len(round.pending):
        squares = np.minimum(squares, nearest(rows, features.take(round.pending))[1][:, 0])
    factors = weights[nodes].astype(np.float64) ** 2
    return nodes[_traverse(rows, factors * squares, factors, n)]


def _traverse(rows: np.ndarray, scores: np.ndarray, factors: np.ndarray, n: int) -> list[int]:
    """Scores only fall, so the leaders can be picked among themselves while they stay ahead."""
    picks: list[int] = []
    while len(picks) < n:
        leaders = np.argsort(-scores, kind="stable")[:PICKS_PER_PASS]
        own, floor, first = scores[leaders], max(0, scores[leaders[-1]]), len(picks)
        between = squared_distances(rows[leaders].astype(np.float64), rows[leaders])
        while len(picks) < n and own.max() >= floor:
            best = own.argmax()
            picks.append(leaders[best])
            own = np.minimum(own, factors[leaders] * between[best])
            own[best] = -1
        scores = np.minimum(scores, factors * nearest(rows, rows[picks[first:]])[1][:, 0])
        scores[picks[first:]] = -1
    return picks
