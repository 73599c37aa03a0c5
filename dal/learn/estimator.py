"""What the scikit-learn estimators share: the checks on entry, and the way from rows to nodes."""

from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from dask import is_dask_collection
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from dal.blocks import Blocks, block_rows, even_sizes, one_blas_thread
from dal.errors import DalError, listed
from dal.formats import open_pool
from dal.graph import Space, fit_scaling
from dal.graph.shelf import held
from dal.learn.scores import Labelled
from dal.limits import check_limit


class SemiSupervised(ClassifierMixin, BaseEstimator, ABC):
    """In `y`, -1 marks a row with no label. Work runs on the current Dask client, if any."""

    metric: str
    scale: str
    n_neighbors = 10

    @abstractmethod
    def _fit(self, space: Space, labelled: Labelled) -> np.ndarray:
        """Learn, and return each node's best class, or -1 for none."""

    @abstractmethod
    def _probabilities(self, rows: Blocks) -> np.ndarray:
        """Of scaled rows. A row with no guess has only zeros."""

    def fit(self, X: Any, y: Any) -> Self:
        check_whole(n_neighbors=self.n_neighbors)
        given = self._checked(X, reset=True)
        positions, names = _labels(y, given.n_rows)
        self.classes_, classes = np.unique(names, return_inverse=True)
        check_limit("classes", len(self.classes_))
        with one_blas_thread():
            self._scaling = fit_scaling(given, self.n_features_in_, self.metric, self.scale)
            sizes = even_sizes(given.n_rows, block_rows(self.n_features_in_))
            rows = held(given.map(self._scaling.apply).resized(sizes), self.n_features_in_)
            space = Space(rows, self._scaling, n_neighbors=self.n_neighbors)
            nodes = space.layout.node_of_row
            labelled = Labelled(nodes[positions], classes.astype(np.int32), len(self.classes_))
            best = self._fit(space, labelled)[nodes]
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

    def _scaled(self, X: Any) -> Blocks:
        check_is_fitted(self, "transduction_")
        return self._checked(X, reset=False).map(self._scaling.apply)

    def _checked(self, X: Any, reset: bool) -> Blocks:
        lazy = is_dask_collection(X) and getattr(X, "ndim", 2) == 2
        X = validate_data(self, X, reset=reset, skip_check_array=lazy)
        with open_pool(X) as pool:  # the rows of an array outlast the block
            return pool.rows

    def _named(self, best: np.ndarray) -> np.ndarray:
        if (best >= 0).all():
            return self.classes_[best]
        kind = self.classes_.dtype
        return np.append(self.classes_.astype(kind if kind.kind in "if" else object), -1)[best]


def even_if_empty(probabilities: np.ndarray) -> np.ndarray:
    shares = probabilities.astype(np.float64)
    shares[~shares.any(axis=1)] = 1
    return shares / shares.sum(axis=1, keepdims=True)


def check_whole(**parameters: Any) -> None:
    for name, value in parameters.items():
        if not isinstance(value, Integral) or value < 1:
            raise DalError(f"{name} must be a whole number from 1, not {value!r}")


def _labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The labelled rows' positions, and their labels."""
    if y is None:
        raise DalError("fit requires y to be passed, but the target y is None")
    # NumPy would turn the -1 in a list of names into a name.
    mixed = isinstance(y, list | tuple) and any(isinstance(label, str) for label in y)
    y = column_or_1d(np.asarray(y, object if mixed else None), warn=True)
    if len(y) != n_rows:
        raise DalError(f"X has {n_rows:,} rows, but y has {len(y):,}")
    if len(missing := np.flatnonzero(pd.isna(y))):
        raise DalError(f"y is NaN or missing in rows {listed(missing)}; mark no label with -1")
    if y.dtype.kind == "U" and (y == "-1").any():
        raise DalError("y has the text '-1'; give y the dtype object, and -1 for no label")
    positions = np.flatnonzero(y != -1)
    names = y[positions]
    if not len(names):
        raise DalError("y is -1 in every row, so there is no label to learn from")
    if len(names) < len(y) and isinstance(names[0], Real) and (names == 1).all():
        raise DalError("y has only -1 and 1, but -1 means no label; number the classes 0 and 1")
    assert_all_finite(names, input_name="y")
    check_classification_targets(np.unique(names)[:20] if y.dtype.kind in "iuU" else names)
    return positions, names
