"""Everything that follows from a pool's rows alone. Each part is built when first used."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from functools import cached_property

import numpy as np

from dal.blocks import Blocks
from dal.graph.borders import Widths, border_widths
from dal.graph.growth import extend_neighbours, new_nodes
from dal.graph.layout import Layout, grow, in_partition_order, lay_out
from dal.graph.neighbours import exact_neighbours, find_neighbours, is_small
from dal.graph.scaling import Scaling
from dal.graph.shelf import Arrays, Post, Shelf, fits_in_memory, held
from dal.graph.smoothing import WHOLE_GRAPH_LINKS, smooth_by_columns, smooth_by_shards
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
        self._earlier, self._is_held = earlier, fits_in_memory(rows, self.n_columns)
        # The rows in memory, from when they are partitioned until they are put in that order.
        self._unordered = rows

    @cached_property
    def layout(self) -> Layout:
        def build() -> Arrays:
            with stage("Partitioning the rows", passes=4):
                if self._earlier:
                    return vars(grow(self._earlier.layout, self.rows))
                self._unordered = held(self.rows, self.n_columns)
                return vars(lay_out(self._unordered, self.n_columns))

        return Layout(**self._pool_shelf.arrays("layout", build))

    @cached_property
    def shelf(self) -> Shelf:
        """For arrays in node order. Another type of CPU may lay the same pool out differently."""
        return self._pool_shelf.within(self.layout.first_row, self.layout.sizes)

    @cached_property
    def features(self) -> Blocks:
        """X: the nodes' scaled rows, of unit median length."""
        return held(self._stored_features, self.n_columns)

    @cached_property
    def _stored_features(self) -> Blocks:
        @contextmanager
        def build(post: Post) -> Iterator[Blocks]:
            layout = self.layout
            with stage("Ordering the rows", passes=2):
                yield in_partition_order(self._unordered, layout, post)

        features, self._unordered = self.shelf.blocks("features", build, self._is_held), self.rows
        return features

    @cached_property
    def neighbours(self) -> Blocks:
        """Each block is a dict of `index` (node numbers) and `distance`, nearest first."""
        keep = fits_in_memory(self.rows, max(self.n_columns, 10 * self.n_neighbors))
        return self.shelf.blocks(f"neighbours-{self.n_neighbors}", self._search, keep)

    def has_neighbours(self) -> bool:
        """Whether they are on the shelf already."""
        return self._pool_shelf.has("layout") and self.shelf.has(f"neighbours-{self.n_neighbors}")

    @contextmanager
    def _search(self, post: Post) -> Iterator[Blocks]:
        old, layout, k = self._extended, self.layout, self.n_neighbors
        if is_small(layout.n_nodes, self.n_columns):
            features = self.features
            with stage("Finding neighbours"):
                yield exact_neighbours(features, k)
        elif old:
            with stage("Extending the graph", passes=3):
                arrivals = new_nodes(self.rows, old.layout, layout, self._borders.one_way)
                known = old.neighbours, old._stored_features
                yield extend_neighbours(*known, arrivals, old.layout, layout, k, post)
        else:
            features = self.features
            note = "the first run on a machine compiles for a minute or two"
            with stage(f"Finding neighbours ({note})", passes=5):
                yield find_neighbours(features, layout.centres, self._borders.both_ways, k, post)

    @property
    def _extended(self) -> "Space | None":
        old = self._earlier
        return old if old and self.layout.n_nodes <= MOST_GROWTH * old.layout.n_nodes else None

    @cached_property
    def _borders(self) -> Widths:
        def build() -> Arrays:
            if old := self._extended:
                return {"widths": np.array(old._borders)}
            widths = border_widths(self.features, self.layout.centres, self.n_neighbors)
            return {"widths": np.array(widths)}

        return Widths(*self.shelf.arrays(f"borders-{self.n_neighbors}", build)["widths"].tolist())

    @cached_property
    def weighting(self) -> HeatWeights:
        def build() -> Arrays:
            return {"lengths": np.array(astuple(HeatWeights.of(self.neighbours)))}

        return HeatWeights(*self.shelf.arrays(f"weighting-{self.n_neighbors}", build)["lengths"])

    @cached_property
    def graph(self) -> Graph:
        @contextmanager
        def build(post: Post) -> Iterator[Blocks]:
            neighbours = self.neighbours
            with stage("Weighting the graph", passes=3):
                yield symmetrise(neighbours, self.weighting)

        return Graph(self.shelf.blocks(f"weights-{self.n_neighbors}", build, keep=self._is_held))

    @cached_property
    def components(self) -> np.ndarray:
        """For each node, the number of its connected component."""
        name = f"components-{self.n_neighbors}"
        return self.shelf.arrays(name, lambda: {"number": self.graph.components()})["number"]

    @cached_property
    def smoothed(self) -> Blocks:
        """S: the features smoothed along the graph, of unit median length."""

        @contextmanager
        def build(post: Post) -> Iterator[Blocks]:
            graph, features = self.graph, self.features
            whole = features.n_rows * max(10, self.n_neighbors) <= WHOLE_GRAPH_LINKS
            smooth = smooth_by_columns if whole else smooth_by_shards
            passes = 3 if whole else 3 + self.n_columns // 2
            with stage("Smoothing the features", passes):
                yield smooth(graph, features, self.n_columns, post)

        stored = self.shelf.blocks(f"smoothed-{self.n_neighbors}", build, self._is_held)
        return held(stored, self.n_columns)

    def take(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These nodes' rows of X and of S, in one pass."""
        plain, smoothed = np.hsplit(self.joined.take(nodes), 2)
        return plain.copy(), smoothed.copy()

    @property
    def joined(self) -> Blocks:
        """[X, S], made anew in each pass."""
        return self.features.beside(self.smoothed)
