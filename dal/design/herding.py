"""Uncertainty herding (Bae, Oliveira and Sutherland, 2025).

It greedily raises the coverage Σᵢ uᵢ maxₛ k(xᵢ, xₛ), over the labelled, pending and picked rows s.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dal.design.protocol import Picks, Round
from dal.design.regions import FILLER, Found, Region
from dal.design.shortlist import priority_sample
from dal.design.spacing import near_copies, spaced_batch, whole_pool
from dal.graph import Scaling, nearest
from dal.kernels import Kernel, check_positive, choose_kernel
from dal.progress import stage

SAMPLE_ROWS, PICKS_PER_REGION = 4000, 500
# Keeps rows that the model is sure of in the draw, for when nothing else is left.
LEAST_UNCERTAINTY = 1e-6


@dataclass(frozen=True)
class Herding:
    """`gamma` is the RBF kernel's, on the data as given. Without it, labels narrow the kernel."""

    gamma: float | None = None

    def __post_init__(self) -> None:
        check_positive(gamma=self.gamma)

    def select(self, round: Round, n: int) -> Picks:
        weights = round.targets * np.maximum(round.beliefs.uncertainty, LEAST_UNCERTAINTY)
        with stage("Selecting the batch", passes=6):
            design = partial(self._design, round.space.scaling)
            return spaced_batch(whole_pool(round, n, weights), design, _regions).picks()

    def _design(self, scaling: Scaling, region: Region) -> Found:
        nodes, kernel = region.nodes, Kernel("rbf", 1 / region.reach())
        if self.gamma is not None:
            kernel = choose_kernel(region.rows, scaling, "rbf", self.gamma)
        weights = nodes.weight + FILLER / len(nodes.weight)
        targets, shares = priority_sample(weights, nodes.draw, SAMPLE_ROWS)
        appeal = nodes.eligible * (weights + 0.1 * weights.mean())
        candidates, _ = priority_sample(appeal, nodes.draw, SAMPLE_ROWS)
        candidates = candidates[np.argsort(nodes.position[candidates])]
        rows, points = region.rows.take(candidates), region.rows.take(targets)
        cover = np.zeros(len(targets), np.float32)
        if nodes.taken.any():
            known = region.rows.take(np.flatnonzero(nodes.taken))
            squares = nearest(kernel.inputs(points), kernel.inputs(known))[1][:, 0]
            cover = np.exp(-kernel.gamma * squares)
        near = near_copies(rows, region.radius)
        picks, gains = _cover(kernel(rows, points), cover, shares, region.n, near)
        return Found.of(region, candidates[picks], np.array(gains), "covers uncertain rows")


def _regions(n: int, n_taken: int) -> float:
    return n / PICKS_PER_REGION


def _cover(
    kernel: np.ndarray,
    cover: np.ndarray,
    weights: np.ndarray,
    n: int,
    near: Callable[[int], np.ndarray],
) -> tuple[list[int], list[float]]:
    """Gains only fall, so a row whose fresh gain leads all the stale ones is the best."""
    queue, free = [(-np.inf, row) for row in range(len(kernel))], np.ones(len(kernel), bool)
    picks: list[int] = []
    gains: list[float] = []
    while queue and len(picks) < n:
        if not free[row := heapq.heappop(queue)[1]]:
            continue
        gain = float(np.maximum(kernel[row] - cover, 0) @ weights)
        if queue and (-gain, row) > queue[0]:
            heapq.heappush(queue, (-gain, row))
            continue
        picks.append(row)
        gains.append(gain)
        cover = np.maximum(cover, kernel[row])
        free &= ~near(row)
    return picks, gains
