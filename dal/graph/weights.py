"""The symmetric weight matrix W in row blocks, and products with it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dal.blocks import Blocks, Inbox, Parcel, Routes, addressed, persisted, shard_sizes
from dal.graph.lists import Neighbours
from dal.graph.products import weighted_sums

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, columns, weights
# A CSR block (`data`, `indices`, `indptr`). Its columns are its own rows, then its `outside` rows.
Stored = dict[str, np.ndarray]
# Turns a block of neighbour distances into the weights of those edges.
Weighting = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class HeatWeights:
    """exp(-4 d² / d_k²), where d_k is the distance to the row's last neighbour."""

    floor: np.float32
    reach: np.float32

    @classmethod
    def of(cls, neighbours: Blocks) -> "HeatWeights":
        radii = neighbours.field("distance").map(_radii).gather()
        typical, wide = np.quantile(radii[radii > 0], [0.5, 0.9]) if radii.any() else (1.0, 1.0)
        return cls(np.float32(1e-3 * typical), np.float32(10 * wide))

    def __call__(self, distance: np.ndarray) -> np.ndarray:
        radii = np.maximum(_radii(distance), self.floor)[:, None]
        # Edges far longer than the pool's fade, or a wild row would spread to its neighbours.
        fading = (self.reach / np.maximum(distance, self.reach)) ** 2
        return np.exp(-4 * (distance / radii) ** 2) * fading


class OneWidthWeights:
    """exp(-d² / 2σ²), where σ is the mean length of an edge."""

    def __init__(self, neighbours: Blocks) -> None:
        total, count = neighbours.field("distance").map(_total_and_count).total()
        self.width = np.float32(total / count if total > 0 else 1)

    def __call__(self, distance: np.ndarray) -> np.ndarray:
        # No weight underflows, so every node keeps its edges.
        return np.exp(-(np.minimum(distance / self.width, 8) ** 2) / 2)


def symmetrise(neighbours: Blocks, weighting: Weighting, union: bool = False) -> Blocks:
    """The shards of (A + A′) / 2, where row i of A has the weights of node i's neighbours.

    With `union`, an edge has its whole weight even if only one of its ends lists it.
    """
    neighbours = neighbours.resized(shard_sizes(neighbours.sizes))
    starts, shards = neighbours.starts, neighbours.each(range(len(neighbours)))
    # Persisted, or every shard's neighbours would wait in memory for the last to be mirrored.
    mirrored = Inbox(neighbours.map(_mirror, shards, starts, weighting).persist())
    return neighbours.map(_assemble, mirrored, shards, starts, weighting, union)


class Graph:
    """Holds W where its blocks were computed. A product exchanges only the outside rows.

    Its blocks are shards: each is a run of the blocks of the features.
    """

    def __init__(self, stored: Blocks) -> None:
        matrix = stored.map(_as_matrix)
        # Degrees are a column. A node with no edge has degree 1, so that dividing by it is safe.
        parts = matrix, stored.field("outside"), matrix.map(_degrees)
        self.matrix, self.outside, self.degrees = persisted(*parts)
        self._routes = Routes(self.outside, stored)

    @cached_property
    def n_entries(self) -> int:
        return self.matrix.map(_n_entries).total()

    def product(self, values: Blocks, then: Callable[..., Any] | None = None, *args: Any) -> Blocks:
        """W values; or `then(W values, *args)` on each block, in the same task."""
        values = values.resized(self.matrix.sizes)
        return self.matrix.map(_product, values, self.fetch(values), then, *args)

    def fetch(self, values: Blocks) -> Inbox:
        """For each block, the pieces that together are its outside rows of `values`."""
        return self._routes.fetch(values.resized(self.matrix.sizes))

    def whole(self) -> Blocks:
        """All of W as a single stored shard."""
        starts = self.matrix.each(self.matrix.starts[:-1])
        return self.matrix.map(_renumbered, self.outside, starts).listed().map(_stacked)

    def inside(self, sizes: list[int]) -> Blocks:
        """For blocks of these sizes, each within one shard: the square of W among its own rows."""
        starts, firsts = self.matrix.starts, np.cumsum([0, *sizes[:-1]])
        shards = np.searchsorted(starts, firsts, side="right") - 1
        offsets = (firsts - starts[shards]).tolist()
        own = Blocks.of([slice(at, at + n) for at, n in zip(offsets, sizes, strict=True)], sizes)
        return own.map(_square, self.matrix[shards.tolist()])

    def components(self) -> np.ndarray:
        """For each node, the number of its connected component."""
        pieces = self.matrix.map(_local_components, self.outside).compute()
        offsets = np.cumsum([0, *(piece[0].max() + 1 for piece in pieces)])
        local = np.concatenate([p[0] + start for p, start in zip(pieces, offsets, strict=False)])
        here = np.concatenate([p[1] + start for p, start in zip(pieces, offsets, strict=False)])
        there = local[np.concatenate([piece[2] for piece in pieces])]
        links = sparse.coo_array((np.ones(len(here), bool), (here, there)), (offsets[-1],) * 2)
        return connected_components(links, directed=False)[1][local]


def _radii(distance: np.ndarray) -> np.ndarray:
    return distance.max(axis=1, initial=0, where=np.isfinite(distance))


def _total_and_count(distance: np.ndarray) -> np.ndarray:
    real = distance[np.isfinite(distance)]
    return np.array([real.sum(dtype=np.float64), len(real)])


def _edges(neighbours: Neighbours, start: int, weighting: Weighting) -> Edges:
    real = np.isfinite(neighbours["distance"])
    rows = (np.nonzero(real)[0] + start).astype(np.int32)
    halves = weighting(neighbours["distance"])[real].astype(np.float32) / 2
    return rows, neighbours["index"][real], halves


def _mirror(
    neighbours: Neighbours, shard: int, starts: np.ndarray, weighting: Weighting
) -> list[Parcel | None]:
    """The edges that leave a shard, turned round."""
    rows, columns, weights = _edges(neighbours, starts[shard], weighting)
    away = np.flatnonzero((columns < starts[shard]) | (columns >= starts[shard + 1]))
    return addressed(columns[away], starts, columns, rows, weights, at=away)


def _assemble(
    neighbours: Neighbours,
    mirrored: list[Parcel],
    shard: int,
    starts: np.ndarray,
    weighting: Weighting,
    union: bool,
) -> Stored:
    start, size = int(starts[shard]), len(neighbours["index"])
    rows, columns, weights = edges = _edges(neighbours, start, weighting)
    own = (columns >= start) & (columns < start + size)
    turned = columns[own], rows[own], weights[own]
    rows, columns, weights = map(np.concatenate, zip(edges, turned, *mirrored, strict=True))
    away = (columns < start) | (columns >= start + size)
    outside, places = np.unique(columns[away], return_inverse=True)
    columns -= start
    columns[away] = size + places
    rows -= start
    block = sparse.csr_array((weights, (rows, columns)), shape=(size, size + len(outside)))
    if union:
        listings = sparse.csr_array((np.ones_like(weights), (rows, columns)), shape=block.shape)
        block.data *= 2 / listings.data
    return {
        "data": block.data,
        "indices": block.indices,
        "indptr": block.indptr,
        "outside": outside,
    }


def _as_matrix(stored: Stored) -> sparse.csr_array:
    size = len(stored["indptr"]) - 1
    parts = stored["data"], stored["indices"], stored["indptr"]
    return sparse.csr_array(parts, shape=(size, size + len(stored["outside"])))


def _renumbered(matrix: sparse.csr_array, outside: np.ndarray, start: int) -> Edges:
    """The length of each row, and its entries with the nodes' own numbers as columns."""
    nodes = np.append(np.arange(start, start + matrix.shape[0]), outside).astype(np.int32)
    return np.diff(matrix.indptr), nodes[matrix.indices], matrix.data


def _stacked(shards: list[Edges]) -> Stored:
    lengths, indices, data = map(np.concatenate, zip(*shards, strict=True))
    indptr = np.cumulative_sum(lengths, dtype=np.int32, include_initial=True)
    return {"data": data, "indices": indices, "indptr": indptr, "outside": indices[:0]}


def _square(rows: slice, matrix: sparse.csr_array) -> sparse.csr_array:
    return matrix[rows, rows]


def _n_entries(matrix: sparse.csr_array) -> int:
    return matrix.nnz


def _degrees(matrix: sparse.csr_array) -> np.ndarray:
    sums = matrix.sum(axis=1)[:, None]
    return np.where(sums > 0, sums, np.float32(1))


def _product(
    matrix: sparse.csr_array,
    own: np.ndarray,
    outside: list[np.ndarray],
    then: Callable[..., Any] | None,
    *args: Any,
) -> Any:
    result = weighted_sums(matrix, own, outside)
    return then(result, *args) if then else result


def _local_components(matrix: sparse.csr_array, outside: np.ndarray) -> Edges:
    """The components of a block's rows, those that its outside rows join, and the outside rows."""
    size, square = matrix.shape[0], matrix.copy()
    square.resize(matrix.shape[1], matrix.shape[1])
    labels = connected_components(square, directed=False)[1]
    return labels[:size], labels[size:], outside
