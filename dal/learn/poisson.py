"""Poisson learning: L u = the labels less their mean, with Σ dᵢuᵢ = 0, in each component."""

import numpy as np
from scipy import sparse

from dal.blocks import Blocks
from dal.graph import Space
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
    equation, unit = PoissonEquation(space, labelled), 0.0

    def scores(columns: slice) -> Blocks:
        nonlocal unit
        values = equation.solve(columns, tolerance(space, tol), max_steps).persist()
        # All groups of classes must share one unit, so the first sets it.
        unit = unit or float(values.map(_mean_size).total()) / values.n_rows or 1.0
        return values.map(_positive, unit, equation.pieces, equation.shares(columns) > 0)

    return scores


class PoissonEquation:
    """A piece is a component with a label. The nodes of all the others form one last piece."""

    def __init__(self, space: Space, labelled: Labelled) -> None:
        self._labelled, self._degrees = labelled, space.graph.degrees
        known, self._piece_of_label = np.unique(
            space.components[labelled.nodes], return_inverse=True
        )
        held, self._n_pieces = unreached(space, labelled), len(known) + 1
        pieces = np.where(held, len(known), np.searchsorted(known, space.components))
        self.pieces = self._degrees.split(pieces.astype(np.int32)).persist()
        # u is fixed only up to a constant, so each piece holds its best-connected node at zero.
        order = np.argsort(-self._degrees.gather()[:, 0], kind="stable")
        held[order[np.unique(pieces[order], return_index=True)[1]]] = True
        self._field = Field(space.graph, held)

    def shares(self, columns: slice) -> np.ndarray:
        """For each piece, the share of its labels that each of these classes has."""
        pieces = self._piece_of_label
        cells = 1 / np.bincount(pieces)[pieces], (pieces, self._labelled.classes)
        shape = self._n_pieces, self._labelled.n_classes
        return sparse.csc_array(cells, shape)[:, columns].toarray()

    def solve(self, columns: slice, tol: float, max_steps: int = MAX_STEPS) -> Blocks:
        labels = self._labelled.by_block(self.pieces)
        sources = self.pieces.map(_sources, labels, self.shares(columns), columns)
        values = self._field.solve(sources, tol, max_steps).values
        sums = values.map(_weighted_sums, self._degrees, self.pieces, self._n_pieces).summed()
        return values.map(_centred, self.pieces, sums)


def _sources(
    pieces: np.ndarray, labels: Labelled, shares: np.ndarray, columns: slice
) -> np.ndarray:
    sources = np.zeros((len(pieces), shares.shape[1]), np.float32)
    one_hot = labels.classes[:, None] == np.arange(columns.start, columns.stop)
    np.add.at(sources, labels.nodes, one_hot - shares[pieces[labels.nodes]])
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


def _mean_size(values: np.ndarray) -> float:
    return np.abs(values).sum(dtype=np.float64) / values.shape[1]


def _positive(values: np.ndarray, unit: float, pieces: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Like exp(2u / unit) near zero, but it grows too slowly to overflow at a label's spike."""
    return np.exp(2 * np.arcsinh(values / unit).clip(-40, 40)) * seen[pieces]
