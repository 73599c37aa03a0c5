"""Estimators whose answer is a function of the row. Kernel parameters are scikit-learn's."""

from abc import abstractmethod
from typing import Any

import numpy as np

from dal.blocks import Blocks
from dal.graph import Space
from dal.kernels import Kernel, check_positive, choose_kernel
from dal.kernels.arguments import check_whole
from dal.learn.estimator import SemiSupervised
from dal.learn.kernel_models import KernelClassifier, kernel_mean
from dal.learn.manifold import Manifold, narrow_rbf
from dal.learn.scores import Labelled
from dal.learn.tikhonov import HINGE, SQUARE, Loss


class _OnKernel(SemiSupervised):
    kernel: str
    gamma: float | None
    degree: int
    coef0: float

    @abstractmethod
    def _classifier(self, space: Space, labelled: Labelled, kernel: Kernel) -> KernelClassifier: ...

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class; with two classes, half the second's lead over the first."""
        return self._scaled(X).map(self._model.decisions).gather()

    def _fit(self, space: Space, labelled: Labelled) -> np.ndarray:
        options = self.kernel, self.gamma, self.degree, self.coef0
        kernel = choose_kernel(space.features, space.scaling, *options)
        self._model = self._classifier(space, labelled, kernel)
        return self._model.guess(space).best

    def _probabilities(self, rows: Blocks) -> np.ndarray:
        return rows.map(self._model.probabilities).gather()


class KernelMean(_OnKernel):
    """The class whose mean is nearest in the kernel's feature space. It needs no graph."""

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        metric: str = "euclidean",
        scale: str = "auto",
    ) -> None:
        self.kernel, self.gamma, self.degree, self.coef0 = kernel, gamma, degree, coef0
        self.metric, self.scale = metric, scale

    def _classifier(self, space: Space, labelled: Labelled, kernel: Kernel) -> KernelClassifier:
        return kernel_mean(space, labelled, kernel)


class _OnManifold(_OnKernel):
    _loss: Loss

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        n_neighbors: int = 10,
        ambient: float | None = None,
        intrinsic: float | None = None,
        power: int = Manifold.power,
        normalised: bool = Manifold.normalised,
        width: str = Manifold.width,
        n_landmarks: int | None = None,
        metric: str = "euclidean",
        scale: str = "auto",
    ) -> None:
        self.kernel, self.gamma, self.degree, self.coef0 = kernel, gamma, degree, coef0
        self.n_neighbors, self.ambient, self.intrinsic = n_neighbors, ambient, intrinsic
        self.power, self.normalised, self.width = power, normalised, width
        self.n_landmarks, self.metric, self.scale = n_landmarks, metric, scale

    def _classifier(self, space: Space, labelled: Labelled, kernel: Kernel) -> KernelClassifier:
        check_positive(ambient=self.ambient, intrinsic=self.intrinsic or None)
        check_whole(power=self.power, optional=False)
        check_whole(n_landmarks=self.n_landmarks)
        if self.kernel == "rbf" and self.gamma is None:
            kernel = narrow_rbf(space)
        manifold = Manifold(
            self.ambient, self.intrinsic, self.power, self.normalised, self.width, self.n_landmarks
        )
        return manifold.fit(space, labelled, kernel, self._loss)


class LapRLS(_OnManifold):
    """Kernel ridge that is also smooth along the graph (Belkin, Niyogi and Sindhwani, 2006)."""

    _loss = SQUARE


class LapSVM(_OnManifold):
    """The SVM that is also smooth along the graph (Belkin, Niyogi and Sindhwani, 2006)."""

    _loss = HINGE
