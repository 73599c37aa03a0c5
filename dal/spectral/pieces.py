"""The connected pieces of a graph. Any union of them is a cut that costs nothing.

So that the cut is still the one that a user means, pieces that lie close are weakly tied, and a
crumb, which is a piece far too small to be a segment, follows the nearest node outside it.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.csgraph import laplacian, minimum_spanning_tree

from dal.blocks import Blocks, evenly_spaced
from dal.graph import nearest, squared_distances

# Of the nodes that a segment would have if all were equal.
CRUMB_SHARE = 0.02
MOST_PIECES, SAMPLE_NODES = 1024, 2048


class Pieces:
    """Pieces are numbered from 0 to `count`, and crumbs after them. One with a label is a piece."""

    def __init__(self, components: np.ndarray, labelled: np.ndarray, n_segments: int) -> None:
        sizes = np.bincount(components)
        least = min(CRUMB_SHARE * len(components) / n_segments, np.median(sizes[components]))
        order = np.argsort(-sizes, kind="stable")
        kept = (sizes >= least) & (np.argsort(order) < MOST_PIECES)
        kept[components[labelled]] = True
        self.of_node = np.argsort(np.argsort(~kept, kind="stable"))[components]
        self.count, self.n_crumbs = int(kept.sum()), int((~kept).sum())
        self.kept = self.of_node < self.count

    def modes(self, nodes: Blocks, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rising eigenvalues of the ties, up to 1, and their vectors, with a row a piece."""
        if self.count == 1:
            return np.empty(0), np.empty((1, 0))
        squares = self._squared_gaps(nodes)
        ties = np.exp(-4 * squares / minimum_spanning_tree(squares).max())
        volumes = np.bincount(self.of_node, masses)[: self.count]
        values, vectors = eigh(laplacian(ties), np.diag(volumes))
        return np.maximum(values[1:] / values[-1], 1e-4), vectors[:, 1:]

    def hosts(self, nodes: Blocks) -> np.ndarray:
        """For each crumb, the node of a sample of the pieces that is nearest its first."""
        crumbs, sample = np.flatnonzero(~self.kept), self._sample(8 * SAMPLE_NODES)
        firsts = crumbs[np.unique(self.of_node[crumbs], return_index=True)[1]]
        return sample[nearest(nodes.take(firsts), nodes.take(sample))[0][:, 0]]

    def _squared_gaps(self, nodes: Blocks) -> np.ndarray:
        sample = self._sample(SAMPLE_NODES)
        rows = nodes.take(sample).astype(np.float64)
        starts = np.searchsorted(self.of_node[sample], np.arange(self.count))
        squares = np.minimum.reduceat(squared_distances(rows, rows), starts, axis=0)
        # To the spanning tree, a gap near zero would be no edge.
        return np.maximum(np.minimum.reduceat(squares, starts, axis=1), 1e-7)

    def _sample(self, size: int) -> np.ndarray:
        """Nodes in the order of their pieces, with at least one of each."""
        members = np.flatnonzero(self.kept)
        members = members[np.argsort(self.of_node[members], kind="stable")]
        firsts = np.searchsorted(self.of_node[members], np.arange(self.count))
        return members[np.union1d(firsts, evenly_spaced(len(members), size))]
