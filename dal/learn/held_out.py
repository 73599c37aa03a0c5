"""What the default model says of labelled rows when it is fitted without their labels."""

from typing import NamedTuple

import numpy as np

from dal.blocks import Blocks
from dal.graph import Space
from dal.learn.learner import MOST_COMPONENTS, Learner, fit_learner, with_sample
from dal.learn.metric import principal_axes
from dal.learn.scores import Labelled, folds

# A fit to few labels misses each of them more, so those are held out in smaller folds.
FOLDS, FOLDS_IF_FEW, FEW = 5, 8, 400
SAMPLE_ROWS = 4000


class _Fold(NamedTuple):
    held: np.ndarray
    features: np.ndarray  # of the nodes around each held one
    smoothed: np.ndarray
    weights: np.ndarray  # held × around


def held_out(
    space: Space, labelled: Labelled, like: Learner | None = None, enough: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Which labels were held out, in whole folds until there are `enough`, and their probabilities.

    The metric is learned anew for each fold: it would remember the labels that taught it. With
    `like`, folds borrow that learner's settings, and a row's neighbours stand in for propagation.
    """
    _, first, node_of = np.unique(labelled.nodes, return_index=True, return_inverse=True)
    count = min(len(first), FOLDS_IF_FEW if len(first) < FEW else FOLDS)
    count = max(count, int(len(first) / enough))  # no fold need be larger
    # Copies share a fold, or each would give the other away.
    fold = folds(labelled.classes[first], count)[node_of]
    chosen = np.flatnonzero(fold < max(1, count * enough / len(fold)))
    around, weights = _around(space, labelled.nodes[chosen], like)
    training = with_sample(space, labelled, max(SAMPLE_ROWS, len(fold) + SAMPLE_ROWS // 2))
    nodes, cut = np.append(training, around), [len(training)]
    (features, near), (smoothed, smooth_near) = (np.split(rows, cut) for rows in space.take(nodes))
    if features.shape[1] > MOST_COMPONENTS:  # no label bears on these, so the folds share them
        basis = principal_axes(features, MOST_COMPONENTS)
        features, near, smoothed, smooth_near = (
            rows @ basis for rows in (features, near, smoothed, smooth_near)
        )
    masks = [fold[chosen] == number for number in np.unique(fold[chosen])]
    tasks = [
        _Fold(chosen[mask], near[wide], smooth_near[wide], weights[mask])
        for mask, wide in zip(masks, np.repeat(masks, around.shape[1], axis=1), strict=True)
    ]
    if len(tasks) == 1:  # its fit can then use all the workers
        return chosen, _answer(tasks[0], (features, smoothed, labelled), like)
    shared = Blocks.of([(features, smoothed, labelled)], [1])
    answers = Blocks.of(tasks, [len(task.held) for task in tasks]).map(_answer, shared, like)
    return np.concatenate([task.held for task in tasks]), answers.gather()


def _around(space: Space, nodes: np.ndarray, like: Learner | None) -> tuple[np.ndarray, np.ndarray]:
    """Each node and its neighbours, with their weights in one step of propagation."""
    if like is None:
        return nodes[:, None], np.ones((len(nodes), 1), np.float32)
    index, distance = (space.neighbours.field(name).take(nodes) for name in ("index", "distance"))
    weights = space.weighting(distance)
    weights = np.c_[(like.tau + 0.2) * weights.sum(axis=1) + 1e-30, weights]
    return np.c_[nodes, index], weights / weights.sum(axis=1, keepdims=True)


def _answer(
    fold: _Fold, training: tuple[np.ndarray, np.ndarray, Labelled], like: Learner | None
) -> np.ndarray:
    features, smoothed, labelled = training
    given = features, smoothed, labelled.one_hot()
    features, smoothed, one_hot = (np.delete(rows, fold.held, axis=0) for rows in given)
    learner = fit_learner(features, smoothed, one_hot, like)
    probabilities = learner.probabilities(fold.features, fold.smoothed)
    return np.einsum("ha,hac->hc", fold.weights, probabilities.reshape(*fold.weights.shape, -1))
