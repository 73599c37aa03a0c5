"""The graph's kernel: the inverse of the Laplacian L = D - W, on its smoothest eigenvectors.

They solve L u = μ M u. With the degrees for M these are the normalized cut's vectors, and with
ones the ratio cut's. Copies are one node and count once, so they cannot pull a segment to them.
"""

from functools import partial

import numpy as np
from scipy import sparse

from dal.blocks import Blocks, in_one_task, uniform
from dal.graph import Graph, Space
from dal.graph.coarsening import coarsen
from dal.graph.weights import symmetrise
from dal.progress import stage
from dal.solvers import least_eigenpairs
from dal.solvers.preconditioner import add_preconditioned, restrict
from dal.spectral.basis import Basis
from dal.spectral.kmeans import group_sums
from dal.spectral.landmarks import EXACT_ROWS
from dal.spectral.pieces import Pieces

DECAY = 2  # an edge weighs exp(-DECAY d² / d_k²)
TOL, TOL_IF_SMALL, MAX_STEPS = 0.05, 1e-6, 1000
# Makes the coarse system regular, and is far below any eigenvalue.
LEAK = 1e-10
GROUP_NODES = 128  # the least in a group of the preconditioner's coarse level
# Parting pieces costs at most this share of the least eigenvalue within one.
PIECE_COST = 0.01
MOST_PIECE_MODES = 256


def graph_basis(
    space: Space,
    n_segments: int,
    labelled: np.ndarray,
    spare: int,
    by_degree: bool,
    random_state: int,
) -> Basis:
    """The vectors that n segments need. With `spare` more, it has those of all the pieces too."""
    neighbours = space.neighbours.persist()
    with stage("Weighting the graph", passes=3):
        graph = Graph(symmetrise(neighbours, _weights))
        pieces = Pieces(graph.components(), labelled, n_segments)
    problem = _Eigenproblem(graph, pieces, by_degree)
    ties, by_piece = pieces.modes(space.features, problem.masses)
    n_modes = min(len(ties), n_segments - 1 + (MOST_PIECE_MODES if spare else 0))
    count = min(max(0, n_segments - 1 - n_modes) + spare, pieces.kept.sum() - pieces.count)
    with stage("Finding the eigenvectors", passes=40):
        solve = partial(problem.solve, int(count), random_state)
        # In float64, and with twice as many arrays as a solve by conjugate gradients.
        values, vectors = in_one_task(graph.degrees.n_rows, solve, lambda: 4 * (int(count) + 3))
    spectrum = 1 / np.append(PIECE_COST * ties[:n_modes] * values.min(initial=1), values)
    by_piece = np.pad(by_piece[:, :n_modes], ((0, 1), (0, 0)))
    features = vectors.map(_features, problem.piece, by_piece, np.sqrt(spectrum)).persist()
    if pieces.n_crumbs:
        hosts = features.take(pieces.hosts(space.features))
        crumb = features.split(pieces.of_node - pieces.count)
        features = features.map(_with_crumbs, crumb, hosts).persist()
    return Basis(features, spectrum, problem.masses, graph)


class _Eigenproblem:
    """Among the vectors that are zero on the crumbs, and have a mean of zero on every piece."""

    def __init__(self, graph: Graph, pieces: Pieces, by_degree: bool) -> None:
        self._graph, self._degrees = graph, graph.matrix.map(_degrees).persist()
        self.masses = pieces.kept * (self._degrees.gather() if by_degree else 1.0)
        self._masses = self._degrees.split(self.masses).persist()
        self._kept = self._degrees.split(pieces.kept).persist()
        self.piece = self._degrees.split(np.minimum(pieces.of_node, pieces.count)).persist()
        self._volumes = np.append(np.bincount(pieces.of_node, self.masses)[: pieces.count], 1)

    def solve(self, count: int, random_state: int) -> tuple[np.ndarray, Blocks]:
        starts = self._degrees.each(self._degrees.starts[:-1])
        width = count + 3 + count // 8 if count else 0
        noise = self._kept.map(_noise, starts, width, random_state)
        if not count:
            return np.empty(0), noise
        leak = self._degrees.map(np.multiply, LEAK)
        groups, inverse = coarsen(self._graph, self._kept, leak, GROUP_NODES)
        weights = self._kept.map(np.divide, self._degrees).persist()
        precondition = partial(self._precondition, weights, groups, inverse)
        pairs = least_eigenpairs(
            lambda values: self._graph.product(values, _laplacian, values, self._degrees),
            self._masses,
            self._centred(noise),
            count,
            precondition=precondition,
            tol=TOL_IF_SMALL if len(self.masses) <= EXACT_ROWS else TOL,
            max_steps=MAX_STEPS,
        )
        return pairs.values, pairs.vectors

    def _precondition(
        self, weights: Blocks, groups: Blocks, inverse: Blocks, residuals: Blocks
    ) -> Blocks:
        sums = residuals.map(restrict, weights, groups, inverse.n_rows).summed()
        coarse = sums.map(_solved, inverse)
        return self._centred(residuals.map(_preconditioned, weights, groups, coarse))

    def _centred(self, values: Blocks) -> Blocks:
        sums = values.map(group_sums, self._masses, self.piece, len(self._volumes)).summed()
        return values.map(_less_means, self.piece, sums, self._volumes)


def _weights(distance: np.ndarray) -> np.ndarray:
    """No edge is weak, or the cheapest cut would be the one around a wild row."""
    radii = distance.max(axis=1, initial=1e-30, where=np.isfinite(distance), keepdims=True)
    return np.exp(-DECAY * (distance / radii) ** 2)


def _degrees(matrix: sparse.csr_array) -> np.ndarray:
    return matrix @ np.ones(matrix.shape[1])


def _noise(kept: np.ndarray, start: int, width: int, seed: int) -> np.ndarray:
    cells = np.arange(start * width, (start + len(kept)) * width).reshape(len(kept), width)
    return (uniform(seed, "eigenvectors", cells) - 0.5) * kept[:, None]


def _laplacian(summed: np.ndarray, values: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return np.subtract(values * degrees[:, None], summed, out=summed)


def _solved(sums: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    return inverse @ sums[:-1]


def _preconditioned(
    residuals: np.ndarray, weights: np.ndarray, groups: np.ndarray, coarse: np.ndarray
) -> np.ndarray:
    out = np.zeros_like(residuals)
    add_preconditioned(out, residuals, weights, groups, coarse)
    return out


def _less_means(
    values: np.ndarray, piece: np.ndarray, sums: np.ndarray, volumes: np.ndarray
) -> np.ndarray:
    return values - (sums / volumes[:, None]).take(piece, axis=0)


def _features(
    vectors: np.ndarray, piece: np.ndarray, by_piece: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    return np.hstack([by_piece[piece], vectors]) * lengths


def _with_crumbs(features: np.ndarray, crumb: np.ndarray, hosts: np.ndarray) -> np.ndarray:
    return np.where(crumb[:, None] < 0, features, hosts[np.maximum(crumb, 0)])
