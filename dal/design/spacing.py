"""Keeps near-copies out of a batch, for as long as there is anything else to pick."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numba
import numpy as np

from dal.blocks import Blocks, even_sizes, spans
from dal.design.protocol import Picks, Round
from dal.design.regions import Count, Design, Found, Nodes, Region, in_regions
from dal.graph import Graph, nearest, squared_distances

# Near-copies are closer than this share of the wider gaps in a random batch of the same size.
NEAR = 0.2
PROBES = 500


def whole_pool(round: Round, n: int, weights: np.ndarray, graph: Graph | None = None) -> Region:
    layout, rows, draws = round.space.layout, round.space.features, round.uniform("design")
    numbers = np.arange(layout.n_nodes)
    taken = np.bincount(round.taken, minlength=layout.n_nodes) > 0
    nodes = Nodes(numbers, layout.first_row, weights / weights.sum(), round.eligible, taken, draws)
    sample = rows.take(round.best(round.uniform("spacing"), n + PROBES))
    gaps = np.sqrt(nearest(sample[n:], sample[:n])[1])
    radius = NEAR * float(np.quantile(gaps, 0.9, method="lower")) if len(gaps) else 0.0
    return Region(rows, nodes, n, radius, graph)


def spaced_batch(pool: Region, design: Design, count: Count) -> Found:
    """Exactly `pool.n` picks. What a run leaves short is designed again, given its picks."""
    batch, left = Found.of(pool, np.zeros(0, np.int64), np.zeros(0), ""), pool
    while True:
        batch = Found.joined([batch, in_regions(left, design, count)])
        clash = _follows_a_near_copy(pool.rows.take(batch.nodes), left.radius)
        clashing, batch = batch.nodes[clash], batch.only(~clash)
        if len(batch.nodes) == pool.n:
            return batch
        picked = np.bincount(batch.nodes, minlength=pool.rows.n_rows) > 0
        gaps = pool.rows.map(_gaps_in_block, pool.rows.split(picked)).gather()
        radius, eligible = left.radius, left.nodes.eligible & ~picked & (gaps >= left.radius)
        eligible[clashing] = False
        while not eligible.any():
            radius = radius / 4 if radius > 1e-6 else 0.0
            eligible = pool.nodes.eligible & ~picked & (gaps >= radius)
        nodes = pool.nodes._replace(eligible=eligible, taken=pool.nodes.taken | picked)
        n = min(pool.n - len(batch.nodes), int(eligible.sum()))
        left = replace(pool, nodes=nodes, n=n, radius=radius)


def spaced(round: Round, n: int, select: Callable[[Round, int, float], Picks]) -> Picks:
    """For a strategy that has no regions. `select(round, n, radius)` gives from 1 to n picks.

    The radius is half the usual, as picks that follow the model's doubts rightly lie closer.
    """

    def design(left: Region) -> Found:
        pending = np.setdiff1d(np.flatnonzero(left.nodes.taken), round.labelled.nodes)
        rest = replace(round, pending=pending, eligible=left.nodes.eligible)
        picks = select(rest, left.n, left.radius)
        return Found(picks.nodes, picks.gains, np.full(len(picks.nodes), picks.reasons, object))

    pool = whole_pool(round, n, round.targets)
    return spaced_batch(replace(pool, radius=pool.radius / 2), design, one_region).picks()


def one_region(n: int, n_taken: int) -> float:
    return 1


def near_copies(rows: np.ndarray, radius: float) -> Callable[[int], np.ndarray]:
    """A function that masks the near-copies of one of these rows."""
    return partial(_within, np.ascontiguousarray(rows), float(radius) ** 2)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _within(rows: np.ndarray, square: float, centre: int) -> np.ndarray:
    """The first run of columns rules out most rows."""
    near, run = np.empty(len(rows), np.bool_), 32
    for row in range(len(rows)):
        total = 0.0
        for start in range(0, rows.shape[1], run):
            own, other = rows[row, start : start + run], rows[centre, start : start + run]
            for column in range(len(own)):
                total += np.float64(own[column] - other[column]) ** 2
            if total >= square:
                break
        near[row] = total < square
    return near


def gaps_to(rows: np.ndarray, picked: np.ndarray) -> np.ndarray:
    """The distance from each row to the nearest picked one."""
    return np.sqrt(nearest(rows, picked)[1][:, 0]) if len(picked) else np.full(len(rows), np.inf)


def _gaps_in_block(rows: np.ndarray, picked: np.ndarray) -> np.ndarray:
    return gaps_to(rows, rows[picked])


def _follows_a_near_copy(rows: np.ndarray, radius: float) -> np.ndarray:
    stretches = Blocks.of(spans(sizes := even_sizes(len(rows), 2048)), sizes)
    return stretches.map(_clashes, Blocks.of([rows]), radius).gather()


def _clashes(span: slice, rows: np.ndarray, radius: float) -> np.ndarray:
    own = rows[span].astype(np.float64)
    within = np.tril(squared_distances(own, own) < radius**2, -1).any(axis=1)
    return within | (gaps_to(rows[span], rows[: span.start]) < radius)
