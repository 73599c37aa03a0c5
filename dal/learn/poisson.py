"""Poisson learning: L u = the labels less their mean, with Σ dᵢuᵢ = 0, in each component."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from dal.blocks import Blocks
from dal.graph import Graph, Space
from dal.graph.weights import symmetrise
from dal.learn.harmonic import tolerance, unreached
from dal.learn.propagation import MAX_STEPS, Field
from dal.learn.scores import Guesses, Labelled, Scores, guess_in_groups
from dal.progress import stage


def fit_poisson(space: Space, labelled: Labelled) -> Guesses:
    with stage("Propagating labels", passes=80):
        scores = poisson_scores(space, labelled)
        return guess_in_groups(scores, space.layout.n_nodes, labelled.n_classes)


def poisson_scores(
    space: Space, labelled: Labelled, tol: float | None = None, max_steps: int = MAX_STEPS
) -> Scores:
    """Scores that rise with u. A class with no label in a node's component scores zero there."""
    equation, n_classes = PoissonEquation(space, labelled), labelled.n_classes
    # u for a random contrast of the classes is as large as a typical class's, in every group.
    contrast = np.random.default_rng(0).normal(size=(n_classes, 1))
    contrast -= contrast.mean()
    contrast /= np.linalg.norm(contrast) or 1

    def scores(columns: slice) -> Blocks:
        chosen = np.eye(n_classes, columns.stop - columns.start, -columns.start)
        mixtures = np.hstack([chosen, contrast])
        values = equation.solve(mixtures, tolerance(space, tol), max_steps).persist()
        unit = float(values.map(_last_column_size).total()) / values.n_rows or 1.0
        return values.map(_positive, unit, equation.pieces, equation.shares @ chosen > 0)

    return scores


class PoissonEquation:
    """A piece is a component with a label. The nodes of all the others form one last piece."""

    def __init__(self, space: Space, labelled: Labelled) -> None:
        graph = _with_labels_attached(space, labelled)
        self._labelled, self._degrees = labelled, graph.degrees
        known, of_label = np.unique(space.components[labelled.nodes], return_inverse=True)
        held, self._n_pieces = unreached(space, labelled), len(known) + 1
        pieces = np.where(held, len(known), np.searchsorted(known, space.components))
        self.pieces = self._degrees.split(pieces.astype(np.int32)).persist()
        # u is fixed only up to a constant, so each piece holds one of its labels at zero.
        held[labelled.nodes[np.unique(of_label, return_index=True)[1]]] = True
        self._field = Field(graph, held)
        # For each piece, the share of its labels that each class has.
        cells = 1 / np.bincount(of_label)[of_label], (of_label, labelled.classes)
        self.shares = sparse.csr_array(cells, (self._n_pieces, labelled.n_classes))

    def solve(self, mixtures: np.ndarray, tol: float, max_steps: int = MAX_STEPS) -> Blocks:
        """u @ mixtures, where `mixtures` has a row for each class."""
        labels = self._labelled.by_block(self.pieces)
        sources = self.pieces.map(_sources, labels, mixtures, self.shares @ mixtures)
        values = self._field.solve(sources, tol, max_steps).values
        sums = values.map(_weighted_sums, self._degrees, self.pieces, self._n_pieces).summed()
        return values.map(_centred, self.pieces, sums)


def _with_labels_attached(space: Space, labelled: Labelled) -> Graph:
    """A wild row's edges fade, and a label there would make a spike that drowns all the others."""
    weighting, lengths = space.weighting, space.neighbours.field("distance").take(labelled.nodes)
    longest = lengths.max(initial=0, where=np.isfinite(lengths))
    if longest <= weighting.reach:
        return space.graph
    return Graph(symmetrise(space.neighbours, replace(weighting, reach=longest)))


def _sources(
    pieces: np.ndarray, labels: Labelled, mixtures: np.ndarray, means: np.ndarray
) -> np.ndarray:
    sources = np.zeros((len(pieces), mixtures.shape[1]), np.float32)
    np.add.at(sources, labels.nodes, mixtures[labels.classes] - means[pieces[labels.nodes]])
    return sources


def _weighted_sums(
    values: np.ndarray, degrees: np.ndarray, pieces: np.ndarray, n_pieces: int
) -> np.ndarray:
    """Σ dᵢuᵢ in each piece, and Σ dᵢ as a last column."""
    cells = degrees[:, 0].astype(np.float64), (pieces, np.arange(len(pieces)))
    weights = sparse.csr_array(cells, (n_pieces, len(pieces)))
    return np.column_stack([weights @ values, weights.sum(axis=1)])


def _centred(values: np.ndarray, pieces: np.ndarray, sums: np.ndarray) -> np.ndarray:
    means = sums[:, :-1] / np.maximum(sums[:, -1:], 1e-300)
    return values - means.astype(np.float32)[pieces]


def _last_column_size(values: np.ndarray) -> float:
    return np.abs(values[:, -1]).sum(dtype=np.float64)


def _positive(values: np.ndarray, unit: float, pieces: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Like exp(2u / unit) near zero, but it grows too slowly to overflow at a label's spike."""
    return np.exp(2 * np.arcsinh(values[:, :-1] / unit).clip(-40, 40)) * seen[pieces]
