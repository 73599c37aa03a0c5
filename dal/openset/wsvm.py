"""W-SVM: a pair of SVMs for each class, whose scores become probabilities through Weibull tails.

With f the score of the class against the rest and g its one-class score, P_η comes from the
class's lowest f, P_ψ from the other classes' highest f, and P_O from the class's lowest g.
A row belongs to the class with P_η P_ψ if P_O > 0.001, and else not at all.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dal.blocks import in_parallel, strips
from dal.graph import Space
from dal.kernels import choose_kernel, rbf
from dal.learn import Labelled
from dal.learn.scores import folds
from dal.openset.labels import distinct, share_of_each_class
from dal.openset.novelty import Novelty
from dal.openset.tails import Weibull
from dal.progress import stage

WIDTH, PENALTY, NU = 2.0, 1.0, 0.1
# Support vectors crowd on the margin, which makes their tail far steeper than that of new rows.
STEEPEST = 15.0
FOLDS = 5
# Labels past this many are not learnt from, but they still calibrate the threshold.
MOST_LABELS = 3000
# A class is set against its nearest rivals only, or a thousand classes would take minutes.
RIVALS_PER_LABEL, FEWEST_RIVALS = 30, 200
LEAST_INCLUSION = 0.001
# Where P_O rules a class out, scores start above all others and rise as P_O falls.
RULED_OUT = 1000.0
# The tails of one class have these columns.
ETA, PSI, ONE_CLASS = range(3)


class _ClassModel(NamedTuple):
    """A column each for -f, f and -g, so that all three tails are upper ones."""

    weights: np.ndarray
    biases: np.ndarray
    tails: np.ndarray


@dataclass(frozen=True, eq=False)
class Machines:
    """Every class's SVMs. The last two axes of the arrays are the column and the class."""

    support: np.ndarray
    gamma: float
    weights: np.ndarray
    biases: np.ndarray
    tails: Weibull

    def novelty(self, rows: np.ndarray) -> np.ndarray:
        """log(1 - log P) for the likeliest class."""
        return np.concatenate([self._novelty(rows[s]) for s in strips(len(rows), 1024)])

    def _novelty(self, rows: np.ndarray) -> np.ndarray:
        scores = rbf(rows, self.support, self.gamma) @ self.weights.reshape(len(self.support), -1)
        hazard = self.tails.log_hazard(scores.reshape(-1, *self.biases.shape) + self.biases)
        psi = hazard[:, PSI]
        # log(1 - exp(-h)) is log h where h is tiny.
        log_psi = np.where(psi < -20, psi, np.log(-np.expm1(-np.exp(psi.clip(-20, 20)))))
        novelty = np.logaddexp(hazard[:, ETA], np.log1p(-log_psi))
        ruled_out = hazard[:, ONE_CLASS] >= np.log(-np.log(LEAST_INCLUSION))
        return np.where(ruled_out, RULED_OUT + hazard[:, ONE_CLASS], novelty).min(axis=1)


def wsvm_novelty(space: Space, labelled: Labelled, distance: np.ndarray) -> Novelty:
    labelled = distinct(labelled)
    learnt = share_of_each_class(labelled.classes, MOST_LABELS)
    nodes, classes = labelled.nodes[learnt], labelled.classes[learnt]
    with stage("Fitting W-SVM", passes=3):
        rows, fold = space.features.take(nodes), folds(classes, FOLDS)
        gamma = WIDTH * choose_kernel(space.features, space.scaling).gamma
        hidden = [fold == f for f in range(FOLDS) if 0 < (fold == f).sum() < len(fold)]
        fit = partial(_fit_without, rows, classes, gamma)
        machines, *without = in_parallel(fit, [np.zeros(len(fold), bool), *hidden])
    with stage("Looking for unknown classes", passes=3):
        score = space.features.map(machines.novelty).gather()
        for left_out, others in zip(hidden, without, strict=True):
            score[nodes[left_out]] = others.novelty(rows[left_out])
        return Novelty.of(space, labelled, distance, score)


def fit_machines(rows: np.ndarray, classes: np.ndarray, gamma: float) -> Machines:
    kernel = rbf(rows.astype(np.float64), rows, gamma)
    models = [_fit_class(kernel, classes == name) for name in np.unique(classes)]
    weights, biases, tails = (np.stack(part, axis=-1) for part in zip(*models, strict=True))
    used = weights.any(axis=(1, 2))
    return Machines(rows[used], gamma, weights[used], biases, Weibull(*tails.swapaxes(0, 1)))


def _fit_without(
    rows: np.ndarray, classes: np.ndarray, gamma: float, hidden: np.ndarray
) -> Machines:
    return fit_machines(rows[~hidden], classes[~hidden], gamma)


def _fit_class(kernel: np.ndarray, is_member: np.ndarray) -> _ClassModel:
    members, others = np.flatnonzero(is_member), np.flatnonzero(~is_member)
    by_closeness = others[np.argsort(-kernel[members].max(axis=0)[others], kind="stable")]
    chosen = np.r_[members, by_closeness[: max(FEWEST_RIVALS, RIVALS_PER_LABEL * len(members))]]
    kernel, own = kernel[np.ix_(chosen, chosen)], is_member[chosen]
    (f, f_bias), (g, g_bias) = _fit_svms(kernel, own)
    weights, biases = np.stack([-f, f, -g], axis=1), np.array([-f_bias, f_bias, -g_bias])
    scores = kernel @ weights + biases
    # With no rival, P_ψ is a second look at the class's own scores.
    sides = (own, own if own.all() else ~own, own)
    tails = [
        Weibull.of_highest(score[side], _tail_size(weight[side]), STEEPEST)
        for score, weight, side in zip(scores.T, weights.T, sides, strict=True)
    ]
    placed = np.zeros((len(is_member), 3), np.float32)
    placed[chosen] = weights
    return _ClassModel(placed, biases, np.array(tails))


def _tail_size(weights: np.ndarray) -> int:
    return max(3, round(1.5 * np.count_nonzero(weights)))


def _fit_svms(kernel: np.ndarray, own: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """The weights and bias of f, and of g. The class's rows come first. With no rival, f is g."""
    from sklearn import config_context
    from sklearn.svm import SVC, OneClassSVM

    size = int(own.sum())
    with config_context(assume_finite=True, skip_parameter_validation=True):
        g = OneClassSVM(kernel="precomputed", nu=NU, tol=1e-4).fit(kernel[:size, :size])
        # Unweighted, a small class's scores would depend on its size, and so differ in the folds.
        against = SVC(kernel="precomputed", C=PENALTY, class_weight="balanced")
        f = g if own.all() else against.fit(kernel, own)
    fits = []
    for svm in (f, g):
        # The one-class weights add up to NU times the class's size; this puts all on one scale.
        unit = NU * size if svm is g else 1.0
        weights = np.bincount(svm.support_, svm.dual_coef_[0], minlength=len(own))
        fits.append((weights / unit, svm.intercept_[0] / unit))
    return fits
