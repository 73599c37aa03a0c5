"""W-SVM: a pair of SVMs for each class, whose scores become probabilities through Weibull tails.

With f the score of the class against the rest and g its one-class score, P_η comes from the
class's lowest f, P_ψ from the other classes' highest f, and P_O from the class's lowest g.
A row belongs to the class with P_η P_ψ if P_O > 0.001, and else not at all.
"""

from dataclasses import dataclass
from functools import partial
from math import log
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dal.blocks import in_parallel, strips
from dal.graph import Space
from dal.kernels import choose_kernel, rbf
from dal.kernels.rbf import rbf_against
from dal.learn import Labelled
from dal.learn.scores import folds
from dal.openset.labels import distinct, share_of_each_class
from dal.openset.novelty import Novelty
from dal.openset.svm import solve_svm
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


class _Machine(NamedTuple):
    """An SVM on some of the labels: its weights, bias, and scores there."""

    rows: np.ndarray
    weights: np.ndarray
    bias: float
    scores: np.ndarray

    def tail(self, sign: int, side: slice) -> Weibull:
        size = max(3, round(1.5 * np.count_nonzero(self.weights[side])))
        return Weibull.of_highest(sign * self.scores[side], size, STEEPEST)


@dataclass(frozen=True, eq=False)
class Machines:
    """`weights` and `biases` have a row for each class's f, and then for each one's g."""

    support: np.ndarray
    gamma: float
    weights: sparse.csr_array
    biases: np.ndarray
    # Of -f, f and -g, so that all three tails are upper ones. They have a row for each class.
    eta: Weibull
    psi: Weibull
    inclusion: Weibull

    def novelty(self, rows: np.ndarray) -> np.ndarray:
        """log(1 - log P) for the likeliest class."""
        return np.concatenate([self._novelty(rows[s]) for s in strips(len(rows), 1024)])

    def _novelty(self, rows: np.ndarray) -> np.ndarray:
        kernel = rbf_against(rows, self.gamma, np.float32)(self.support)
        f, g = np.split(self.weights @ kernel + self.biases, 2)
        psi, exclusion = self.psi.log_hazard(f), self.inclusion.log_hazard(-g)
        # log(1 - exp(-h)) is log h where h is tiny.
        log_psi = np.where(psi < -20, psi, np.log(-np.expm1(-np.exp(psi.clip(-20, 20)))))
        surprise = np.exp(self.eta.log_hazard(-f).clip(-80, 80)) - log_psi
        allowed = exclusion < log(-log(LEAST_INCLUSION))
        least = np.where(allowed, surprise, np.inf).min(axis=0)
        return np.minimum(np.log1p(least), RULED_OUT + exclusion.min(axis=0))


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
    fs, gs, *tails = zip(
        *(_fit_class(kernel, classes == c) for c in np.unique(classes)), strict=True
    )
    places, values, biases, _ = zip(*fs, *gs, strict=True)
    cells = np.concatenate(values), np.concatenate(places), np.cumsum([0, *map(len, places)])
    weights = sparse.csr_array(cells, (len(places), len(rows)), np.float32)
    weights.eliminate_zeros()
    used = np.unique(weights.indices)
    laws = (Weibull(*np.array(law, np.float32).T[:, :, None]) for law in tails)
    return Machines(
        rows[used], gamma, weights[:, used], np.array(biases, np.float32)[:, None], *laws
    )


def _fit_without(
    rows: np.ndarray, classes: np.ndarray, gamma: float, hidden: np.ndarray
) -> Machines:
    return fit_machines(rows[~hidden], classes[~hidden], gamma)


def _fit_class(
    kernel: np.ndarray, is_member: np.ndarray
) -> tuple[_Machine, _Machine, Weibull, Weibull, Weibull]:
    """f, g and the three tails. With no rival f is g, and P_ψ is a second look at its scores."""
    members, others = np.flatnonzero(is_member), np.flatnonzero(~is_member)
    if len(others) > (most := max(FEWEST_RIVALS, RIVALS_PER_LABEL * len(members))):
        others = others[np.argpartition(-kernel[members].max(axis=0)[others], most)[:most]]
    g, own = _one_class(kernel, members), slice(len(members))
    f, rest = (
        (_against(kernel, members, others), slice(own.stop, None)) if len(others) else (g, own)
    )
    return f, g, f.tail(-1, own), f.tail(1, rest), g.tail(-1, own)


def _one_class(kernel: np.ndarray, members: np.ndarray) -> _Machine:
    total, ones = NU * len(members), np.ones(len(members))
    start = (total - np.arange(len(members))).clip(0, 1)
    weights, bias, scores = solve_svm(kernel, members, 0 * ones, ones, start)
    # With weights that add up to 1, all classes are on one scale.
    return _Machine(members, weights / total, bias / total, scores / total)


def _against(kernel: np.ndarray, members: np.ndarray, others: np.ndarray) -> _Machine:
    rows, sizes = np.append(members, others), np.array([len(members), len(others)])
    signs = np.repeat([1.0, -1.0], sizes)
    # Unweighted, a small class's scores would depend on its size, and so differ in the folds.
    limits = signs * np.repeat(PENALTY * len(rows) / (2 * sizes), sizes)
    return _Machine(rows, *solve_svm(kernel, rows, signs, limits, np.zeros(len(rows))))
