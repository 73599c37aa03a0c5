"""Estimators whose answer lives on the pool's graph. Another row takes its neighbours' mean."""

from abc import abstractmethod

import numpy as np
from scipy import sparse

from dal.blocks import Blocks
from dal.errors import DalError
from dal.graph import Space, nearest
from dal.kernels import check_positive
from dal.kernels.arguments import check_whole
from dal.learn.auto import fit_auto
from dal.learn.estimator import SemiSupervised, even_if_empty
from dal.learn.harmonic import clamped_field, field_variances, harmonic_scores
from dal.learn.poisson import poisson_scores
from dal.learn.propagation import MAX_STEPS
from dal.learn.scores import Labelled, Scores, class_groups


class _OnGraph(SemiSupervised):
    @abstractmethod
    def _node_scores(self, space: Space, labelled: Labelled) -> np.ndarray:
        """Unnormalised probabilities, with a column for each class."""

    def _fit(self, space: Space, labelled: Labelled) -> np.ndarray:
        scores = np.maximum(self._node_scores(space, labelled), 0)
        scores /= np.maximum(scores.sum(axis=1, keepdims=True), 1e-37)
        self._shares = labelled.clamp(scores, slice(0, labelled.n_classes))
        self._nodes, self._node_of_row = space.features.gather(), space.layout.node_of_row
        self._weighting = space.weighting
        return np.where(scores.any(axis=1), scores.argmax(axis=1), -1)

    @property
    def label_distributions_(self) -> np.ndarray:
        """The class probabilities of the rows given to `fit`."""
        return even_if_empty(self._shares[self._node_of_row])

    def _probabilities(self, rows: Blocks) -> np.ndarray:
        found = rows.map(nearest, Blocks.of([self._nodes]), self.n_neighbors).compute()
        index, squares = map(np.concatenate, zip(*found, strict=True))
        weights = self._weighting(np.sqrt(squares)).astype(np.float64)
        weights[squares[:, 0] == 0, 1:] = 0  # a row of the pool keeps its own result
        starts = np.arange(0, index.size + 1, index.shape[1])
        shape = len(index), len(self._nodes)
        return sparse.csr_array((weights.ravel(), index.ravel(), starts), shape) @ self._shares


class Auto(_OnGraph):
    """The default model. It keeps each row's best class, and shares the rest evenly."""

    def __init__(self, n_neighbors: int = 10, *, metric: str = "euclidean", scale: str = "auto"):
        self.n_neighbors, self.metric, self.scale = n_neighbors, metric, scale

    def _node_scores(self, space: Space, labelled: Labelled) -> np.ndarray:
        guesses, n_classes = fit_auto(space, labelled), labelled.n_classes
        confidence = np.fmax(guesses.confidence, np.float32(1.0001 / n_classes)).clip(max=1)
        scores = np.repeat((1 - confidence)[:, None] / max(1, n_classes - 1), n_classes, axis=1)
        scores[np.arange(len(scores)), guesses.best] = confidence
        return scores


class Harmonic(_OnGraph):
    """Label propagation: the mean of the Gaussian random field that is held at the labels.

    `class_mass` scales the classes to their shares of the labels. With `variances`, `fit` also
    sets `variances_`, the diagonal of L_UU⁻¹.
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        class_mass: bool = True,
        variances: bool = False,
        tol: float | None = None,
        max_steps: int = MAX_STEPS,
        metric: str = "euclidean",
        scale: str = "auto",
    ) -> None:
        self.n_neighbors, self.class_mass, self.variances = n_neighbors, class_mass, variances
        self.tol, self.max_steps, self.metric, self.scale = tol, max_steps, metric, scale

    def _node_scores(self, space: Space, labelled: Labelled) -> np.ndarray:
        _check_stopping(self.tol, self.max_steps)
        field = clamped_field(space, labelled)
        if self.variances:
            self.variances_ = field_variances(space, labelled, field)[space.layout.node_of_row]
        scores = harmonic_scores(space, labelled, field, self.class_mass, self.tol, self.max_steps)
        return _gathered(scores, space, labelled)


class Poisson(_OnGraph):
    """Poisson learning: labels are sources and sinks, which works from one label a class."""

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        tol: float | None = None,
        max_steps: int = MAX_STEPS,
        metric: str = "euclidean",
        scale: str = "auto",
    ) -> None:
        self.n_neighbors, self.tol, self.max_steps = n_neighbors, tol, max_steps
        self.metric, self.scale = metric, scale

    def _node_scores(self, space: Space, labelled: Labelled) -> np.ndarray:
        _check_stopping(self.tol, self.max_steps)
        return _gathered(poisson_scores(space, labelled, self.tol, self.max_steps), space, labelled)


def _check_stopping(tol: float | None, max_steps: int) -> None:
    check_positive(tol=tol)
    if tol is not None and tol >= 1:
        raise DalError(f"tol must be below 1, or the solve ends before its first step; not {tol}")
    check_whole(max_steps=max_steps, optional=False)


def _gathered(scores: Scores, space: Space, labelled: Labelled) -> np.ndarray:
    groups = class_groups(space.layout.n_nodes, labelled.n_classes)
    return np.hstack([scores(columns).gather() for columns in groups])
