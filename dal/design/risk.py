"""Expected risk under the Gaussian random field (Zhu, Lafferty and Ghahramani, 2003).

With G = L_UU⁻¹, labelling row k as y turns f into f + G[:, k] (y - f[k]) / G[k, k]. The risk is
Σᵢ (1 - max f[i]) over the targets, and each pick is the row that lowers it most in expectation.
Pending rows and a batch's earlier picks count as labelled with their likeliest class.
"""

from dataclasses import dataclass

import numpy as np

from dal.blocks import Blocks, Routes
from dal.design.protocol import Picks, Round
from dal.design.regions import best_first
from dal.design.risk_greedy import Shortlist, greedy_risk
from dal.design.shortlist import priority_sample, stretches
from dal.design.spacing import spaced
from dal.design.ted import SequentialTED
from dal.learn import Labelled
from dal.learn.harmonic import tolerance, unreached
from dal.learn.propagation import Field, GroupedInverse
from dal.learn.scores import class_groups
from dal.progress import stage

SHORTEST_LIST, ROWS_PER_PICK = 3000, 4
# A larger batch is split among stretches of the partition order, a task each.
PICKS_PER_PART = 250
# Keeps rows that the model is sure of in the draw.
LEAST_IMPORTANCE = 0.05


@dataclass(frozen=True)
class ExpectedRisk:
    """A pick's gain is the share of the targets that it is expected to put right."""

    def select(self, round: Round, n: int) -> Picks:
        # Until two classes are known no label can be wrong, so there is no risk to lower.
        if round.labelled.n_classes < 2:
            return SequentialTED().select(round, n)
        with stage("Selecting the batch", passes=80):
            return spaced(round, n, _select)


def _select(round: Round, n: int, radius: float) -> Picks:
    labels, tau = round.labelled, _leak(round, n)
    if len(round.pending):
        labels = _with_pending(round, tau)
    field = Field(round.space.graph, labels.mask(len(tau)), tau)
    covariance = field.covariance()
    nodes, weights, candidates = _draw(round, covariance, n)
    shortlist = Shortlist(
        scores=_scores(round, field, labels, tau, nodes),
        weights=weights,
        counts=round.targets[nodes],
        candidate=np.isin(nodes, candidates),
        groups=covariance.groups[nodes],
        own=covariance.own[nodes],
    )
    picks, gains = _pick_in_parts(round, nodes, shortlist, covariance.shared, n, radius)
    return Picks(picks, gains / round.targets.sum(), "lowers the expected risk")


def _leak(round: Round, n: int) -> np.ndarray:
    """τ for each node. Where no label reaches, the field is undefined.

    There it fades to an even guess, over about as many rows as one label must stand for.
    """
    blind = unreached(round.space, round.labelled)
    return blind * np.float32((len(round.taken) + n) / len(blind) / 4)


def _scores(
    round: Round, field: Field, labels: Labelled, tau: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    n_classes, by_block = labels.n_classes, labels.by_block(field.free)
    even = field.free.split((tau > 0) / np.float32(n_classes))
    parts = [
        field.mean(even.map(_prior, by_block, columns), tolerance(round.space)).values.take(nodes)
        for columns in class_groups(len(tau), n_classes)
    ]
    return np.maximum(np.hstack(parts), 0)


def _prior(even: np.ndarray, labels: Labelled, columns: slice) -> np.ndarray:
    return labels.clamp(np.repeat(even[:, None], columns.stop - columns.start, axis=1), columns)


def _with_pending(round: Round, tau: np.ndarray) -> Labelled:
    known = round.labelled
    pending = np.setdiff1d(round.pending, known.nodes)
    field = Field(round.space.graph, known.mask(len(tau)), tau)
    likeliest = _scores(round, field, known, tau, pending).argmax(axis=1)
    classes = np.append(known.classes, likeliest)
    return Labelled(np.append(known.nodes, pending), classes, known.n_classes)


def _draw(
    round: Round, covariance: GroupedInverse, n: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shortlist, how many targets each of its nodes stands for, and its candidates."""
    size, draws = max(SHORTEST_LIST, ROWS_PER_PICK * n), round.uniform("risk")
    importance = round.beliefs.uncertainty.astype(np.float64) + LEAST_IMPORTANCE
    wanted = importance * round.targets
    targets, weights = priority_sample(wanted, draws, size)
    # How far a label at each node would move the targets: Σᵢ wantedᵢ G[i, k] / G[k, k].
    groups, own, shared = covariance
    moved = (shared @ np.bincount(groups, wanted, len(shared)))[groups] + own * wanted
    moved /= np.maximum(covariance.variances(), 1e-30)
    appeal = importance * np.maximum(moved, 1e-9) * round.eligible
    candidates, _ = priority_sample(appeal, draws, size)
    nodes = np.union1d(targets, candidates)
    stands_for = np.zeros(len(nodes))
    stands_for[np.searchsorted(nodes, targets)] = weights / importance[targets]
    return nodes, stands_for, candidates


def _pick_in_parts(
    round: Round, nodes: np.ndarray, shortlist: Shortlist, shared: np.ndarray, n: int, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    runs, quotas = zip(*stretches(shortlist.candidate, n, PICKS_PER_PART), strict=True)
    parts = Blocks.of([shortlist.cut(span) for span in runs], quotas)
    features, wanted = round.space.features, Blocks.of([nodes[span] for span in runs])
    rows = Routes(wanted, features).fetch(features)
    tasks = parts.map(greedy_risk, rows, Blocks.of([shared]), parts.each(quotas), n, radius)
    found = tasks.compute()
    picks = np.concatenate([nodes[span][p] for span, (p, _) in zip(runs, found, strict=True)])
    gains = [part_gains for _, part_gains in found]
    order = best_first(gains)
    return picks[order], np.concatenate(gains)[order]
