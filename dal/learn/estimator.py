"""What the scikit-learn estimators share: the checks on entry, and the way from rows to nodes."""

from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
    column_or_1d,
)

from dal.blocks import Blocks, one_blas_thread
from dal.errors import DalError, listed
from dal.graph import Space
from dal.graph.shelf import held
from dal.kernels.arguments import check_whole, checked_rows, labelled_rows, scaled_rows
from dal.learn.scores import Labelled
from dal.limits import check_limit


class OnRows(BaseEstimator):
    """Checks and scales the rows. Work runs on the current Dask client, if any."""

    metric: str
    scale: str

    def _fit_scaling(self, given: Blocks) -> Blocks:
        """The scaled rows, in blocks that do not depend on how they were chunked."""
        rows, self._scaling = scaled_rows(given, self.n_features_in_, self.metric, self.scale)
        return held(rows, self.n_features_in_)

    def _scaled(self, X: Any) -> Blocks:
        check_is_fitted(self, "_scaling")
        return self._checked(X, reset=False).map(self._scaling.apply)

    def _checked(self, X: Any, reset: bool) -> Blocks:
        return checked_rows(self, X, reset)


class FromFewLabels(ClassifierMixin, OnRows, ABC):
    """In `y`, -1 marks a row with no label."""

    # Whether a `y` of only -1 and 1 is two classes.
    _takes_signs = False

    @abstractmethod
    def _fit_rows(self, rows: Blocks, positions: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Learn from these labels, and return each row's best class, or -1 for none."""

    @abstractmethod
    def _probabilities(self, rows: Blocks) -> np.ndarray:
        """Of scaled rows. A row with no guess has only zeros."""

    def fit(self, X: Any, y: Any) -> Self:
        given = self._checked(X, reset=True)
        positions, names = _labels(y, given.n_rows, self._takes_signs)
        self.classes_, classes = np.unique(names, return_inverse=True)
        check_limit("classes", len(self.classes_))
        with one_blas_thread():
            best = self._fit_rows(self._fit_scaling(given), positions, classes.astype(np.int32))
        best[positions] = classes
        self.transduction_ = self._named(best)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row, or -1 where the model has no guess."""
        probabilities = self._of_given(X)
        return self._named(np.where(probabilities.any(axis=1), probabilities.argmax(axis=1), -1))

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`. They are equal where the model has no guess."""
        return even_if_empty(self._of_given(X))

    def _of_given(self, X: Any) -> np.ndarray:
        return self._probabilities(self._scaled(X))

    def _named(self, best: np.ndarray) -> np.ndarray:
        if (best >= 0).all():
            return self.classes_[best]
        kind = self.classes_.dtype
        return np.append(self.classes_.astype(kind if kind.kind in "if" else object), -1)[best]


class SemiSupervised(FromFewLabels):
    """Learns on the pool's distinct rows."""

    n_neighbors = 10

    @abstractmethod
    def _fit(self, space: Space, labelled: Labelled) -> np.ndarray:
        """Learn, and return each node's best class, or -1 for none."""

    def _fit_rows(self, rows: Blocks, positions: np.ndarray, classes: np.ndarray) -> np.ndarray:
        check_whole(n_neighbors=self.n_neighbors, optional=False)
        space = Space(rows, self._scaling, n_neighbors=self.n_neighbors)
        nodes = space.layout.node_of_row
        return self._fit(space, Labelled(nodes[positions], classes, len(self.classes_)))[nodes]


def even_if_empty(probabilities: np.ndarray) -> np.ndarray:
    shares = probabilities.astype(np.float64)
    shares[~shares.any(axis=1)] = 1
    return shares / shares.sum(axis=1, keepdims=True)


def numeric_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows of y that are not NaN, and those rows."""
    if y is None:
        raise DalError("fit requires y to be passed, but the target y is None")
    y = check_array(
        y, dtype=np.float64, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y"
    )
    if len(y) != n_rows:
        raise DalError(f"X has {n_rows:,} rows, but y has {len(y):,}")
    missing = np.isnan(y).reshape(n_rows, -1)
    if missing.all():
        raise DalError("y is NaN in every row, so there is no label to learn from")
    if len(partial := np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1))):
        raise DalError(f"y is NaN in only some columns of rows {listed(partial)}")
    return np.flatnonzero(~missing[:, 0]), y[~missing[:, 0]]


def _labels(y: Any, n_rows: int, takes_signs: bool) -> tuple[np.ndarray, np.ndarray]:
    """The labelled rows' positions, and their labels."""
    if y is None:
        raise DalError("fit requires y to be passed, but the target y is None")
    positions, names = labelled_rows(y, n_rows)
    if not len(names):
        raise DalError("y is -1 in every row, so there is no label to learn from")
    if len(names) < n_rows and isinstance(names[0], Real) and (names == 1).all():
        if takes_signs:
            return np.arange(n_rows), column_or_1d(y)
        raise DalError("y has only -1 and 1, but -1 means no label; number the classes 0 and 1")
    check_classification_targets(np.unique(names)[:20] if names.dtype.kind in "iuU" else names)
    return positions, names
