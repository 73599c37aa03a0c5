"""Weighted kernel TED over the whole pool, run exactly on a shortlist drawn from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dal.blocks import Blocks, Routes, even_sizes, evenly_spaced, spans
from dal.design.kernel_design import NOISE, SHARPNESS
from dal.design.protocol import Round
from dal.design.regions import best_first
from dal.design.spacing import near_copies
from dal.graph import nearest
from dal.kernels import rbf
from dal.learn.regression.covariance import Covariance
from dal.solvers.greedy import conditioned, greedy_ted

SHORTEST_LIST = 3000
ROWS_PER_PICK = 6
# A larger batch is split among stretches of the partition order, a task each.
PICKS_PER_PART = 500
MOST_CONDITIONS = 2000


@dataclass(frozen=True, eq=False)
class Part:
    """A stretch of the shortlist, and how many picks it is to give."""

    nodes: np.ndarray
    weights: np.ndarray
    eligible: np.ndarray
    n: int


# From a part, its rows in pieces, the labelled and pending rows, and how many rows of the shortlist
# each label stands for: the nodes picked, and their gains.
Pick = Callable[[Part, list[np.ndarray], np.ndarray, int], tuple[np.ndarray, np.ndarray]]


def priority_sample(
    weights: np.ndarray, draws: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sorted indices, drawn by weight, and each one's weight over its inclusion probability."""
    positive = np.flatnonzero(weights > 0)
    if len(positive) <= size:
        return positive, weights[positive]
    priorities = weights / draws
    threshold = np.partition(priorities, -size - 1)[-size - 1]
    chosen = np.flatnonzero(priorities > threshold)
    return chosen, np.maximum(weights[chosen], threshold)


def shortlist_ted(
    round: Round, features: Blocks, importance: np.ndarray, n: int, pick: Pick
) -> tuple[np.ndarray, np.ndarray]:
    """Up to n nodes, best first, and the share of the weighted variance that each removes.

    `importance` is positive, and says how much it matters to be right about each node.
    """
    parts = _parts(round, importance, n)
    rank = sum(len(part.nodes) for part in parts) // (len(round.taken) + n)
    plans = Blocks.of(parts, [len(part.nodes) for part in parts])
    rows = Routes(Blocks.of([part.nodes for part in parts]), features).fetch(features)
    known = Blocks.of([features.take(round.taken)])
    nodes, gains = zip(*plans.map(pick, rows, known, max(1, rank)).compute(), strict=True)
    order = best_first(gains)
    total = sum(part.weights.sum() for part in parts)
    return np.concatenate(nodes)[order], np.concatenate(gains)[order] / total


def _parts(round: Round, importance: np.ndarray, n: int) -> list[Part]:
    size, draws = max(SHORTEST_LIST, ROWS_PER_PICK * n), round.uniform("shortlist")
    targets, weights = priority_sample(importance * round.targets, draws, size)
    # The same draws make these the same rows, unless candidates and targets were named.
    appeal = importance * np.maximum(round.targets, 1) * round.eligible
    candidates, _ = priority_sample(appeal, draws, size)
    nodes = np.union1d(targets, candidates)
    weight = np.zeros(len(nodes))
    weight[np.searchsorted(nodes, targets)] = weights
    # A batch aimed at a few targets needs the rest as filler.
    weight += 1e-6 * weight.mean() * np.isin(nodes, candidates)
    cuts = stretches(np.isin(nodes, candidates), n, PICKS_PER_PART)
    return [
        Part(nodes[span], weight[span], round.eligible[nodes[span]], quota) for span, quota in cuts
    ]


def stretches(candidate: np.ndarray, n: int, most: int) -> list[tuple[slice, int]]:
    """Runs of a shortlist with equally many candidates, and their shares of n, up to `most`."""
    quotas = even_sizes(n, most)
    starts = [int(piece[0]) for piece in np.array_split(np.flatnonzero(candidate), len(quotas))[1:]]
    return list(zip(spans(np.diff([0, *starts, len(candidate)]).tolist()), quotas, strict=True))


def pick_for_classes(
    radius: float, part: Part, pieces: list[np.ndarray], known: np.ndarray, rank: int
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.concatenate(pieces)
    # The kernel reaches about as far as the rows that one label must stand for.
    reach = nearest(rows[evenly_spaced(len(rows), 500)], rows, rank + 1)[1][:, -1]
    gamma = SHARPNESS / max(float(np.median(reach)), 1e-12)
    kernel = rbf(rows, rows, gamma)
    if len(known := _most_telling(known, rows, part.weights)):
        kernel = conditioned(kernel, rbf(known, rows, gamma), rbf(known, known, gamma), NOISE)
    near = near_copies(rows[:, : rows.shape[1] // 2], radius)  # on X, the first half of [X, S]
    picks, gains = greedy_ted(kernel, part.weights, part.eligible, part.n, NOISE, near)
    return part.nodes[picks], gains


def pick_for_numbers(
    covariance: Covariance, part: Part, pieces: list[np.ndarray], known: np.ndarray, rank: int
) -> tuple[np.ndarray, np.ndarray]:
    """Under the model's own kernel and noise, by which a near-copy is worth what it is worth."""
    points, noise = covariance.placed(np.concatenate(pieces)), covariance.noise
    kernel = covariance.among(points)
    if len(known := _most_telling(covariance.placed(known), points, part.weights)):
        kernel = conditioned(kernel, covariance(known, points), covariance.among(known), noise)
    picks, gains = greedy_ted(kernel, part.weights, part.eligible, part.n, noise)
    return part.nodes[picks], gains


def _most_telling(known: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of too many known rows, those that are the nearest to the most weight."""
    if len(known) <= MOST_CONDITIONS:
        return known
    closest = np.bincount(nearest(rows, known)[0][:, 0], weights, len(known))
    return known[np.argsort(-closest, kind="stable")[:MOST_CONDITIONS]]
