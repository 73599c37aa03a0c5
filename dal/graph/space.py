"""Everything that follows from a pool's rows alone. Each part is built when first used."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from dal.blocks import Blocks, waves
from dal.graph.distances import squared_norms
from dal.graph.growth import extend_neighbours
from dal.graph.layout import Layout, grow, in_partition_order, lay_out
from dal.graph.neighbours import find_neighbours, is_small
from dal.graph.scaling import Scaling
from dal.graph.shelf import Arrays, Shelf, held
from dal.graph.smoothing import STEPS, smooth
from dal.graph.weights import Graph, HeatWeights, symmetrise
from dal.progress import stage

# Past this growth a new search is quicker than an extension.
MOST_GROWTH = 1.15


class Space:
    """`rows` are the scaled rows in pool order. All other blocks hold nodes (see `Layout`).

    `earlier` is the space of the first few blocks of `rows`. Its graph is extended, not rebuilt.
    """

    def __init__(
        self,
        rows: Blocks,
        scaling: Scaling,
        shelf: Shelf | None = None,
        n_neighbors: int = 10,
        earlier: "Space | None" = None,
    ) -> None:
        self.rows, self.scaling, self._pool_shelf = rows, scaling, shelf or Shelf()
        self.n_neighbors, self.n_columns = n_neighbors, len(scaling.offset)
        self._earlier = earlier

    @cached_property
    def layout(self) -> Layout:
        def build() -> Arrays:
            with stage("Partitioning the rows", passes=4):
                if self._earlier:
                    return vars(grow(self._earlier.layout, self.rows))
                return vars(lay_out(held(self.rows, self.n_columns), self.n_columns))

        return Layout(**self._pool_shelf.arrays("layout", build))

    @cached_property
    def shelf(self) -> Shelf:
        """For arrays in node order. Another type of CPU may lay the same pool out differently."""
        return self._pool_shelf.within(self.layout.first_row, self.layout.sizes)

    @cached_property
    def features(self) -> Blocks:
        """X: the nodes' scaled rows, of unit median length."""

        def build() -> Iterator[Blocks]:
            layout = self.layout
            with stage("Ordering the rows", passes=2):
                yield from in_partition_order(self.rows, layout)

        return held(self.shelf.blocks("features", build), self.n_columns)

    @cached_property
    def neighbours(self) -> Blocks:
        """Each block is a dict of `index` (node numbers) and `distance`, nearest first."""
        return self.shelf.blocks(f"neighbours-{self.n_neighbors}", self._search)

    def has_neighbours(self) -> bool:
        """Whether they are on the shelf already."""
        return self._pool_shelf.has("layout") and self.shelf.has(f"neighbours-{self.n_neighbors}")

    def _search(self) -> Iterator[Blocks]:
        old, layout, k = self._earlier, self.layout, self.n_neighbors
        exact = is_small(layout.n_nodes, self.n_columns)
        if old and not exact and layout.n_nodes <= MOST_GROWTH * old.layout.n_nodes:
            with stage("Extending the graph", passes=3):
                yield extend_neighbours(
                    old.neighbours, old.features, old.layout, self.rows, layout, k
                )
            return
        features = self.features
        note = "" if exact else " (the first run on a machine compiles for a minute or two)"
        with stage(f"Finding neighbours{note}", passes=1 if exact else 3):
            yield find_neighbours(features, layout.centres, k)

    @cached_property
    def graph(self) -> Graph:
        def build() -> Iterator[Blocks]:
            neighbours = self.neighbours.persist()
            with stage("Weighting the graph", passes=2):
                yield symmetrise(neighbours, HeatWeights(neighbours))

        return Graph(self.shelf.blocks(f"weights-{self.n_neighbors}", build))

    @cached_property
    def components(self) -> np.ndarray:
        """For each node, the number of its connected component."""
        name = f"components-{self.n_neighbors}"
        return self.shelf.arrays(name, lambda: {"number": self.graph.components()})["number"]

    @cached_property
    def smoothed(self) -> Blocks:
        """S: the features smoothed along the graph, of unit median length."""

        def build(columns: slice) -> Iterator[Blocks]:
            graph, features = self.graph, self.features
            with stage(f"Smoothing columns {columns.start + 1} to {columns.stop}", STEPS + 2):
                yield smooth(graph, features.map(_columns, columns))

        name = f"smoothed-{self.n_neighbors}"
        first, *rest = (
            self.shelf.blocks(f"{name}-{columns.start}-{columns.stop}", partial(build, columns))
            for columns in waves(self.n_columns, self.layout.n_nodes)
        )

        def measure() -> Arrays:
            squares = first.map(_squared_lengths, *rest).gather()
            return {"length": np.sqrt([np.median(squares[squares > 0]) if squares.any() else 1])}

        length = float(self.shelf.arrays(f"{name}-length", measure)["length"][0])
        return held(first.map(partial(_side_by_side, 1 / length), *rest), self.n_columns)

    @property
    def joined(self) -> Blocks:
        """[X, S], made anew in each pass."""
        return self.features.map(partial(_side_by_side, 1.0), self.smoothed)


def _columns(rows: np.ndarray, columns: slice) -> np.ndarray:
    return np.ascontiguousarray(rows[:, columns])


def _squared_lengths(*groups: np.ndarray) -> np.ndarray:
    return np.sum([squared_norms(group) for group in groups], axis=0)


def _side_by_side(factor: float, *groups: np.ndarray) -> np.ndarray:
    joined = np.hstack(groups)
    joined *= factor
    return joined
