"""Tikhonov regularisation as a classifier."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, softmax

from dal.blocks import Blocks
from dal.graph import Space
from dal.kernels import FeatureMap, Kernel, choose_kernel
from dal.learn.kernel_models import KernelClassifier
from dal.learn.scores import Guesses, Labelled
from dal.learn.tikhonov.fit import Tikhonov, rows_at
from dal.learn.tikhonov.losses import LOGISTIC, Loss, Targets
from dal.progress import stage

SHARPNESS = 3.0


@dataclass(frozen=True, eq=False)
class _OfOdds(KernelClassifier):
    """A score is the log-odds of its class against the rest."""

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        return softmax(log_expit(self.scores(rows)), axis=1)


def classifier(
    method: Tikhonov, rows: Blocks, kernel: Kernel | FeatureMap, classes: np.ndarray, n_classes: int
) -> tuple[KernelClassifier, float | None]:
    """Each class against the rest, and the ridge. `rows` are the labelled ones."""
    if n_classes == 1:
        first = rows.take(np.zeros(1, int))
        nothing = FeatureMap(Kernel("linear"), first, np.zeros((1, 1)), np.float32)
        return KernelClassifier(nothing, np.ones(1), SHARPNESS), method.ridge
    solved = method.fit(rows, kernel, Targets.of_classes(classes, n_classes))
    outputs, bias = solved.outputs, solved.bias
    if n_classes == 2:
        outputs, bias = outputs.then(np.array([[-1, 1]])), bias * [-1, 1]
    kind = _OfOdds if method.loss == LOGISTIC else KernelClassifier
    return kind(outputs, bias, SHARPNESS), solved.ridge


def classifier_of_nodes(
    method: Tikhonov, space: Space, labelled: Labelled, kernel: Kernel | FeatureMap
) -> KernelClassifier:
    order = np.argsort(labelled.nodes, kind="stable")
    rows = rows_at(space.features, labelled.nodes[order], space.n_columns)
    return classifier(method, rows, kernel, labelled.classes[order], labelled.n_classes)[0]


def fit_classes(loss: Loss, space: Space, labelled: Labelled) -> Guesses:
    kernel = choose_kernel(space.features, space.scaling)
    with stage("Fitting the model", passes=10):
        model = classifier_of_nodes(Tikhonov(loss, any_width=True), space, labelled, kernel)
    return model.guess(space)
