"""Estimators that learn from the labelled rows alone. Kernel parameters are scikit-learn's."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from dal.blocks import Blocks, one_blas_thread
from dal.kernels import Kernel, check_positive, choose_kernel
from dal.kernels.arguments import check_whole
from dal.learn.estimator import FromFewLabels, OnRows, numeric_labels
from dal.learn.regression.rls import RidgeRegression
from dal.learn.scores import guess_by_rows
from dal.learn.tikhonov import HINGE, LOGISTIC, SQUARE, Loss, Tikhonov
from dal.learn.tikhonov.classifier import classifier
from dal.learn.tikhonov.fit import rows_at


class _Regularised(OnRows):
    _loss: Loss
    fit_intercept = True

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        ridge: float | None = None,
        n_landmarks: int | None = None,
        tol: float = Tikhonov.tol,
        metric: str = "euclidean",
        scale: str = "auto",
    ) -> None:
        self.kernel, self.gamma, self.degree, self.coef0 = kernel, gamma, degree, coef0
        self.ridge, self.n_landmarks, self.tol = ridge, n_landmarks, tol
        self.metric, self.scale = metric, scale

    def _problem(self, rows: Blocks, positions: np.ndarray) -> tuple[Tikhonov, Blocks, Kernel]:
        tol = Tikhonov.tol if self.tol is None else self.tol
        check_positive(ridge=self.ridge, tol=tol)
        check_whole(n_landmarks=self.n_landmarks)
        kernel = choose_kernel(
            rows, self._scaling, self.kernel, self.gamma, self.degree, self.coef0
        )
        any_width = self.kernel == "rbf" and self.gamma is None
        method = Tikhonov(
            self._loss, self.ridge, self.n_landmarks, self.fit_intercept, tol, any_width
        )
        return method, rows_at(rows, positions, self.n_features_in_), kernel


class _LeastSquares(_Regularised):
    _loss = SQUARE

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        ridge: float | None = None,
        fit_intercept: bool = True,
        n_landmarks: int | None = None,
        tol: float = Tikhonov.tol,
        metric: str = "euclidean",
        scale: str = "auto",
    ) -> None:
        self.kernel, self.gamma, self.degree, self.coef0 = kernel, gamma, degree, coef0
        self.ridge, self.n_landmarks, self.tol = ridge, n_landmarks, tol
        self.fit_intercept, self.metric, self.scale = fit_intercept, metric, scale


class _Classifier(FromFewLabels, _Regularised):
    _takes_signs = True

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class against the rest; with two classes, the second one's."""
        return self._scaled(X).map(self._model.decisions).gather()

    def _fit_rows(self, rows: Blocks, positions: np.ndarray, classes: np.ndarray) -> np.ndarray:
        problem = self._problem(rows, positions)
        self._model, self.ridge_ = classifier(*problem, classes, len(self.classes_))
        if len(positions) == rows.n_rows:
            return classes
        return guess_by_rows(self._model.probabilities, rows).best

    def _probabilities(self, rows: Blocks) -> np.ndarray:
        return rows.map(self._model.probabilities).gather()


class RLS(_Classifier, _LeastSquares):
    """Regularised least squares: kernel ridge regression on ±1, each class against the rest."""


class SVM(_Classifier):
    """The support vector machine with C = 1 / (2 ridge), each class against the rest."""

    _loss = HINGE


class Logistic(_Classifier):
    """Kernel logistic regression with C = 1 / (2 ridge), each class against the rest."""

    _loss = LOGISTIC


class RLSRegressor(MultiOutputMixin, RegressorMixin, _LeastSquares):
    """Kernel ridge regression, of one output or several. In `y`, NaN marks a row with no label."""

    def fit(self, X: Any, y: Any) -> Self:
        given = self._checked(X, reset=True)
        positions, values = numeric_labels(y, given.n_rows)
        self._output_shape = values.shape[1:]
        with one_blas_thread():
            problem = self._problem(self._fit_scaling(given), positions)
            self._model = RidgeRegression.fit(*problem, values.reshape(len(values), -1))
        self.ridge_ = self._model.solved.ridge
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scaled(X).map(self._model.predict).gather().reshape(-1, *self._output_shape)
