"""Kernel PCA and the cuts, as scikit-learn estimators. They run on the current Dask client."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from dal.blocks import one_blas_thread
from dal.errors import DalError
from dal.graph import Space
from dal.graph.shelf import held
from dal.kernels.arguments import check_whole, checked_rows, labelled_rows, scaled_rows
from dal.spectral.cuts import TOL, Cutter
from dal.spectral.landmarks import KernelChoice
from dal.spectral.naming import segment_names
from dal.spectral.projection import project


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Exact on up to 2,048 rows, or up to `n_landmarks`; beyond that by Nyström.

    `centring` is "mean", as in scikit-learn, or "constraint": Σ f(xᵢ) = 0.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        kernel: str = "rbf",
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        centring: str = "mean",
        n_landmarks: int | None = None,
        metric: str = "euclidean",
        scale: str = "auto",
        random_state: int = 0,
    ) -> None:
        self.n_components, self.centring, self.n_landmarks = n_components, centring, n_landmarks
        self.kernel, self.gamma, self.degree, self.coef0 = kernel, gamma, degree, coef0
        self.metric, self.scale, self.random_state = metric, scale, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    @one_blas_thread()
    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        if self.n_components is None:
            raise DalError("n_components must be a whole number from 1, not None")
        check_whole(n_components=self.n_components, n_landmarks=self.n_landmarks)
        check_whole(0, random_state=self.random_state)
        choice = KernelChoice(self.kernel, self.gamma, self.degree, self.coef0, self.n_landmarks)
        given = checked_rows(self, X, reset=True)
        rows, self._scaling = scaled_rows(given, self.n_features_in_, self.metric, self.scale)
        self._projection, scores = project(
            rows, self._scaling, self.n_components, choice, self.centring, self.random_state or 0
        )
        self.eigenvalues_ = self._projection.eigenvalues
        self._n_features_out = len(self.eigenvalues_)
        return scores.gather()

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "eigenvalues_")
        rows = checked_rows(self, X, reset=False).map(self._scaling.apply)
        return rows.map(self._projection).gather()


class _Cut(ClusterMixin, BaseEstimator):
    """Labels in `y`, where -1 is none, constrain the cut, and `labels_` then has their names.

    The kernel is the neighbour graph's unless one is named, or `gamma` asks for "rbf".
    """

    _method: ClassVar[str]

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        kernel: str | None = None,
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | None = None,
        n_neighbors: int | None = None,
        ridge: float | None = None,
        label_weight: float | None = None,
        tol: float = TOL,
        metric: str = "euclidean",
        scale: str = "auto",
        random_state: int = 0,
    ) -> None:
        self.n_clusters, self.n_landmarks, self.n_neighbors = n_clusters, n_landmarks, n_neighbors
        self.kernel, self.gamma, self.degree, self.coef0 = kernel, gamma, degree, coef0
        self.ridge, self.label_weight, self.tol = ridge, label_weight, tol
        self.metric, self.scale, self.random_state = metric, scale, random_state

    @one_blas_thread()
    def fit(self, X: Any, y: Any = None) -> Self:
        cutter, given = self._cutter(), checked_rows(self, X, reset=True)
        positions, names = labelled_rows(
            np.full(given.n_rows, -1) if y is None else y, given.n_rows
        )
        classes, known = pd.factorize(names)
        rows, scaling = scaled_rows(given, self.n_features_in_, self.metric, self.scale)
        space = Space(held(rows, self.n_features_in_), scaling)
        cut = cutter.cut(space, positions, classes)
        self.labels_ = segment_names(known.tolist(), cut.segments.max() + 1)[cut.segments]
        self.embedding_ = cut.embedding.gather()[space.layout.node_of_row]
        self.eigenvalues_, self.ridge_ = cut.eigenvalues, cut.ridge
        if cut.relaxed:
            self.cost_, self.relaxed_cost_ = cut.cost, cut.relaxed.cost
            self.bound_, self.gap_ = cut.relaxed.bound, cut.relaxed.gap
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X, y).labels_

    def _cutter(self) -> Cutter:
        check_whole(n_clusters=self.n_clusters, n_neighbors=self.n_neighbors)
        check_whole(n_landmarks=self.n_landmarks)
        check_whole(0, random_state=self.random_state)
        given = self.get_params() | {"random_state": self.random_state or 0}
        return Cutter.of(self._method, given)


class NormalizedCut(_Cut):
    """By the leading eigenvectors of D^(-1/2) K° D^(-1/2)."""

    _method = "normalized-cut"


class AverageGap(_Cut):
    """By the leading eigenvectors of K°. On the graph, that is the ratio cut."""

    _method = "average-gap"


class SemidefiniteCut(_Cut):
    """By the semidefinite relaxation. The cut found has `cost_`, and none costs below `bound_`."""

    _method = "relaxation"
