"""Classifiers that are linear in a kernel's features, and so can score any row."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from dal.blocks import evenly_spaced, strips
from dal.graph import Space, squared_distances
from dal.kernels import FeatureMap, Kernel, choose_kernel, nystroem
from dal.learn.scores import Guesses, Labelled, class_sums, guess_by_rows
from dal.progress import stage

# The class means are exact up to this many labels, and lie in the span of that many beyond.
MOST_LANDMARKS = 2000
# Up to this many nodes, kernels are computed in float64.
SMALL = 2500


@dataclass(frozen=True, eq=False)
class KernelClassifier:
    """The scores of stored rows are `outputs(rows) + bias`."""

    outputs: FeatureMap
    bias: np.ndarray
    sharpness: float  # turns scores into log-odds

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.outputs(rows) + self.bias

    def decisions(self, rows: np.ndarray) -> np.ndarray:
        """The scores as scikit-learn gives them: one column if there are two classes."""
        scores = self.scores(rows)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * self.scores(rows), axis=1)

    def guess(self, space: Space) -> Guesses:
        with stage("Scoring every row"):
            return guess_by_rows(self.probabilities, space.features)


def precision(space: Space) -> type:
    return np.float64 if space.layout.n_nodes <= SMALL else np.float32


def fit_kernel_mean(space: Space, labelled: Labelled) -> Guesses:
    return kernel_mean(space, labelled, choose_kernel(space.features, space.scaling)).guess(space)


def kernel_mean(space: Space, labelled: Labelled, kernel: Kernel) -> KernelClassifier:
    """The nearest class mean μ in the kernel's feature space: a score is φ(x)·μ - |μ|² / 2."""
    rows = space.features.take(labelled.nodes)
    features = nystroem(kernel, rows[evenly_spaced(len(rows), MOST_LANDMARKS)], precision(space))
    basis, sums = features.basis(), np.zeros((labelled.n_classes, len(features.projection)))
    for strip in strips(len(rows), 128):
        sums += class_sums(basis(rows[strip]), labelled.classes[strip], labelled.n_classes)
    means = sums @ features.projection / np.bincount(labelled.classes)[:, None]
    some = evenly_spaced(len(means), 500)
    gaps = squared_distances(means[some], means)
    gaps[np.arange(len(some)), some] = np.inf
    # At a class's mean, the odds against the nearest other class are typically e³.
    sharpness = 6 / float(np.clip(np.median(gaps.min(axis=1)), 1e-30, 1e30))
    return KernelClassifier(features.then(means.T), -(means**2).sum(axis=1) / 2, sharpness)
