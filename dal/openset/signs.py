"""Four signs that a node is of no known class. A labelled node is judged without its own label."""

from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from dal.blocks import evenly_spaced, in_one_task, strips
from dal.graph import Graph, Space, squared_norms
from dal.kernels import FeatureMap, Kernel, choose_kernel, nystroem
from dal.learn import Labelled
from dal.learn.scores import class_sums, folds
from dal.openset.reach import gaps_between

# Rows are of unit median length, so this is about the shortest distance that float32 resolves.
SHORTEST = np.float32(1e-6)
FOLDS, WALK_STEPS, BLUR_STEPS = 7, 10, 6
# In units of the labelled share of the pool.
LEAST_MASS = 0.02
WIDTH, RIDGE = 2.0, 0.1
# Landmarks are fewer for a large pool, so that it takes about this many kernel values.
KERNEL_VALUES, FEWEST_LANDMARKS, MOST_LANDMARKS = 400_000_000, 300, 600


def remoteness(space: Space, labelled: Labelled, distance: np.ndarray) -> np.ndarray:
    """The log of the distance to the nearest label."""
    distance = distance.copy()
    distance[labelled.nodes] = gaps_between(space, labelled.nodes)
    return np.log(distance + SHORTEST)


def isolation(space: Space) -> np.ndarray:
    """The log of the mean distance to the neighbours in the pool."""
    return np.log(space.neighbours.field("distance").map(_mean_length).gather() + SHORTEST)


def label_scarcity(space: Space, labelled: Labelled) -> np.ndarray:
    """Minus the log of the chance that a short random walk meets a label, blurred on the graph.

    Column f of the walk hides the labels of fold f, and the last column hides none.
    """
    return in_one_task(space.layout.n_nodes, partial(_scarcity, space.graph, labelled))


def _scarcity(graph: Graph, labelled: Labelled) -> np.ndarray:
    n_nodes = graph.degrees.n_rows
    fold = np.full(n_nodes, FOLDS, np.int8)
    fold[labelled.nodes] = folds(labelled.classes, FOLDS)
    own_column = graph.degrees.split(fold)
    values = own_column.map(_start_walk)
    for _ in range(WALK_STEPS):
        values = graph.product(values, _walk, graph.degrees, own_column)
    values = values.map(_surprise, LEAST_MASS * len(labelled.nodes) / n_nodes)
    for _ in range(BLUR_STEPS):
        values = graph.product(values, _blur, graph.degrees, values)
    return values.map(_pick, own_column).gather()


def doubt(space: Space, labelled: Labelled) -> np.ndarray:
    """How far the best class falls short of 1 in a kernel ridge regression on the labels.

    With leverage hᵢ and fitted value fᵢ, leaving row i out gives (fᵢ - hᵢ yᵢ) / (1 - hᵢ).
    """
    rows = space.features.take(labelled.nodes)
    kernel = Kernel("rbf", WIDTH * choose_kernel(space.features, space.scaling).gamma)
    feature_map = nystroem(kernel, space.features.take(_landmarks(space, labelled)))
    features = feature_map(rows)
    factor = np.linalg.cholesky(features.T @ features + RIDGE * np.eye(feature_map.rank))
    whitened = solve_triangular(factor.astype(np.float32), features.T, lower=True).T
    sums = class_sums(whitened, labelled.classes, labelled.n_classes).astype(np.float32)
    weights = solve_triangular(factor.T, sums.T)
    best = space.features.map(_best_score, feature_map.then(weights)).gather()
    for strip in strips(len(rows), labelled.n_classes):
        fitted, leverage = whitened[strip] @ sums.T, squared_norms(whitened[strip])
        fitted[np.arange(len(fitted)), labelled.classes[strip]] -= leverage
        best[labelled.nodes[strip]] = fitted.max(axis=1) / (1 - leverage)
    return 1 - best.clip(0, 1)


def _landmarks(space: Space, labelled: Labelled) -> np.ndarray:
    """A sample of the pool, and a label of each class so that the rare ones are covered.

    A sample of the labels would fit them better than other rows, and so raise the false alarms.
    """
    n_nodes = space.layout.n_nodes
    count = min(MOST_LANDMARKS, max(FEWEST_LANDMARKS, KERNEL_VALUES // n_nodes))
    firsts = labelled.nodes[np.unique(labelled.classes, return_index=True)[1]]
    return np.union1d(evenly_spaced(n_nodes, count), firsts[evenly_spaced(len(firsts), count)])


def _mean_length(distance: np.ndarray) -> np.ndarray:
    real = np.isfinite(distance)
    return distance.sum(axis=1, where=real) / np.maximum(real.sum(axis=1, dtype=np.float32), 1)


def _start_walk(own_column: np.ndarray) -> np.ndarray:
    return _stop_at_labels(np.zeros((len(own_column), FOLDS + 1), np.float32), own_column)


def _walk(summed: np.ndarray, degrees: np.ndarray, own_column: np.ndarray) -> np.ndarray:
    return _stop_at_labels(np.divide(summed, degrees, out=summed), own_column)


def _stop_at_labels(chances: np.ndarray, own_column: np.ndarray) -> np.ndarray:
    labels = np.flatnonzero(own_column < FOLDS)
    chances[labels] = np.where(own_column[labels, None] == np.arange(FOLDS + 1), chances[labels], 1)
    return chances


def _surprise(chances: np.ndarray, least: float) -> np.ndarray:
    return -np.log(chances + least)


def _blur(summed: np.ndarray, degrees: np.ndarray, values: np.ndarray) -> np.ndarray:
    summed *= 0.75 / degrees
    summed += 0.25 * values
    return summed


def _pick(values: np.ndarray, own_column: np.ndarray) -> np.ndarray:
    return values[np.arange(len(values)), own_column]


def _best_score(rows: np.ndarray, scores: FeatureMap) -> np.ndarray:
    return np.concatenate([scores(rows[s]).max(axis=1) for s in strips(len(rows), scores.rank)])
