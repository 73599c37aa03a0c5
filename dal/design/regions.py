"""Cuts a large design into regions of the pool, so that time is linear in the batch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from dal.blocks import Blocks, evenly_spaced, spans
from dal.design.protocol import Picks
from dal.graph import Graph, nearest
from dal.graph.clusters import closest, even_centres

# What a row that is not a target counts for, so that a batch can outgrow a few targets.
FILLER = 1e-9


class Nodes(NamedTuple):
    """One entry for each node of a region."""

    number: np.ndarray
    position: np.ndarray
    weight: np.ndarray  # how much it matters to be right about it; they add up to 1 in the pool
    eligible: np.ndarray
    taken: np.ndarray
    draw: np.ndarray

    def part(self, which: slice | np.ndarray) -> "Nodes":
        return Nodes(*(values[which] for values in self))


@dataclass(frozen=True, eq=False)
class Region:
    """The pool or a part of it. Two picks must lie more than `radius` apart."""

    rows: Blocks
    nodes: Nodes
    n: int
    radius: float
    graph: Graph | None = None

    def reach(self) -> float:
        """The median squared distance to the nearest label once this batch is in, if random."""
        order = np.argsort(self.nodes.draw)
        count = max(1, min(self.n + int(self.nodes.taken.sum()), len(order) // 2))
        rows = self.rows.take(order[: count + 500])
        squares = nearest(rows[count:], rows[:count])[1]
        # Near-copies of the rows drawn say nothing of how far a label must reach.
        apart = squares[squares > max(self.radius**2, 1e-12)]
        return float(np.median(apart)) if len(apart) else 1.0


@dataclass(frozen=True, eq=False)
class Found:
    """Node numbers, best first, and the convex programs that were solved for them."""

    nodes: np.ndarray
    gains: np.ndarray
    reasons: np.ndarray
    solves: list[Any] = field(default_factory=list)

    @classmethod
    def of(cls, region: Region, picks: np.ndarray, gains: np.ndarray, reason: str) -> Self:
        return cls(region.nodes.number[picks], gains, np.full(len(picks), reason, object))

    @classmethod
    def joined(cls, parts: Sequence["Found"]) -> Self:
        arrays = zip(*((part.nodes, part.gains, part.reasons) for part in parts), strict=True)
        nodes, gains, reasons = map(np.concatenate, arrays)
        return cls(nodes, gains, reasons, [solve for part in parts for solve in part.solves])

    def picks(self) -> Picks:
        return Picks(self.nodes, self.gains, self.reasons)

    def only(self, which: np.ndarray) -> "Found":
        return Found(self.nodes[which], self.gains[which], self.reasons[which], self.solves)


# It picks from 1 to `region.n` eligible nodes.
Design = Callable[[Region], Found]
# Into how many regions to cut, given the numbers of picks and of labelled or pending nodes.
Count = Callable[[int, int], float]


def in_regions(pool: Region, design: Design, count: Count) -> Found:
    """One design over all blocks, or else a task for each block, which may be cut further."""
    if count(pool.n, int(pool.nodes.taken.sum())) <= 1:
        return design(pool)
    nodes = [pool.nodes.part(span) for span in spans(pool.rows.sizes)]
    quotas, rows = _quotas(nodes, pool.n), pool.rows
    edges = pool.graph.inside(rows.sizes) if pool.graph else None
    tasks = rows.map(
        _in_block, rows.each(nodes), rows.each(quotas), edges, pool.radius, design, count
    )
    parts = [part for found in tasks[np.flatnonzero(quotas).tolist()].compute() for part in found]
    return Found.joined(parts).only(best_first([part.gains for part in parts]))


def best_first(gains: Sequence[np.ndarray]) -> np.ndarray:
    """The order that merges the picks of several parts by gain, and keeps each part's own order."""
    standing = np.concatenate([np.minimum.accumulate(part) for part in gains])
    return np.argsort(-standing, kind="stable")


def _quotas(regions: list[Nodes], n: int) -> list[int]:
    """Picks for each region, so that labels come to be spread as the weight is."""
    weights = np.array([nodes.weight.sum() + FILLER * nodes.eligible.mean() for nodes in regions])
    room = [min(n, int(nodes.eligible.sum())) for nodes in regions]
    claims = [
        weight / (nodes.taken.sum() + 0.5 + np.arange(most))
        for weight, nodes, most in zip(weights, regions, room, strict=True)
    ]
    winners = np.argsort(-np.concatenate(claims), kind="stable")[:n]
    owners = np.repeat(np.arange(len(regions)), room)
    return np.bincount(owners[winners], minlength=len(regions)).tolist()


def _in_block(
    rows: np.ndarray,
    nodes: Nodes,
    n: int,
    edges: sparse.csr_array | None,
    radius: float,
    design: Design,
    count: Count,
) -> list[Found]:
    members = list(_clusters(rows, int(np.ceil(count(n, int(nodes.taken.sum()))))))
    parts, found = [nodes.part(own) for own in members], []
    for own, part, quota in zip(members, parts, _quotas(parts, n), strict=True):
        if quota:
            region = Region(Blocks.of([rows[own]]), part, quota, radius)
            if edges is not None:
                region = replace(region, graph=_graph_of(edges[own][:, own]))
            found.append(design(region))
    return found


def _clusters(rows: np.ndarray, count: int) -> Iterator[np.ndarray]:
    member = np.zeros(len(rows), np.int32)
    if count > 1:
        sample = rows[evenly_spaced(len(rows), 256 * count)]
        member = closest(rows, even_centres(sample, count, steps=6))
    return (np.flatnonzero(member == cluster) for cluster in np.unique(member))


def _graph_of(edges: sparse.csr_array) -> Graph:
    stored = {"data": edges.data, "indices": edges.indices, "indptr": edges.indptr}
    return Graph(Blocks.of([stored | {"outside": np.zeros(0, np.int32)}], [edges.shape[0]]))
