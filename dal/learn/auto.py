"""The default model: kernel ridge in a self-taught metric, then propagation on the graph.

A first fit on [X, S] guesses the classes of a sample of the pool. Labels and guesses together are
enough to learn a metric, in which the next fit guesses better.
"""

from dataclasses import dataclass

import numpy as np

from dal.blocks import Blocks, evenly_spaced, strips
from dal.graph import Space
from dal.learn.metric import discriminant_axes, typical_length
from dal.learn.propagation import propagate
from dal.learn.ridge import MOST_LANDMARKS, KernelRidge, fit_ridge
from dal.learn.scores import Guesses, Labelled, TopScores, guess_in_groups
from dal.progress import stage

# The sample tops the labelled rows up to this many, or to this many floats if the rows are wide.
SAMPLE_ROWS, SAMPLE_FLOATS = 10_000, 8 << 20
LESSONS = 2
ROUGH_SETTING = (0.6, 0.1)  # the width and ridge of a fit that only has to guess
FEWEST_AXES, LABELS_PER_AXIS = 64, 32
# How firmly a row keeps its own scores against its neighbours'.
TAU = 1.0
# A row's prior keeps this many classes, which bounds the memory when there are thousands.
KEPT_CLASSES = 32


@dataclass(frozen=True, eq=False)
class Learner:
    """The model before propagation. The axes map X and S, each to a median length of 1."""

    plain_axes: np.ndarray
    smooth_axes: np.ndarray
    ridge: KernelRidge

    def probabilities(self, features: np.ndarray, smoothed: np.ndarray) -> np.ndarray:
        mapped = np.hstack([features @ self.plain_axes, smoothed @ self.smooth_axes])
        return _probabilities(self.ridge, mapped)


def fit_auto(space: Space, labelled: Labelled) -> Guesses:
    n_nodes = space.layout.n_nodes
    if labelled.n_classes == 1:
        return Guesses.constant(n_nodes, best=0, confidence=1.0)
    features, smoothed, graph = space.features, space.smoothed, space.graph
    with stage("Fitting the model", passes=3):
        nodes = np.append(labelled.nodes, _sample(space, labelled))
        learner = fit_learner(features.take(nodes), smoothed.take(nodes), labelled.one_hot())
    with stage("Scoring every row"):
        prior = features.map(_prior, smoothed, learner).persist()
    labels, held = labelled.by_block(prior), labelled.mask(n_nodes)

    def scores(columns: slice) -> Blocks:
        return propagate(graph, prior.map(_clamped, labels, columns), held, TAU, tol=1e-2).values

    with stage("Propagating labels", passes=20):
        return guess_in_groups(scores, n_nodes, labelled.n_classes)


def fit_learner(features: np.ndarray, smoothed: np.ndarray, one_hot: np.ndarray) -> Learner:
    """`one_hot` has the classes of the first rows. The others are an unlabelled sample."""
    n_labels, n_classes = one_hot.shape
    n_axes = max(FEWEST_AXES, n_classes, n_labels // LABELS_PER_AXIS)
    mapped, classes = np.hstack([features, smoothed]), one_hot.argmax(axis=1)
    for _ in range(LESSONS if len(features) > n_labels else 1):
        if len(features) > n_labels:
            guesses = rough_probabilities(mapped[:n_labels], one_hot, mapped[n_labels:])
            classes = np.append(classes[:n_labels], guesses.argmax(axis=1))
        axes = discriminant_axes(features, classes, n_axes)
        plain, smooth = (axes / typical_length(rows @ axes) for rows in (features, smoothed))
        mapped = np.hstack([features @ plain, smoothed @ smooth])
    return Learner(plain, smooth, fit_ridge(mapped[:n_labels], one_hot - 1 / n_classes))


def rough_probabilities(known: np.ndarray, one_hot: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Class probabilities for `rows`, from a quick fit to the `known` ones."""
    some = evenly_spaced(len(known), MOST_LANDMARKS)
    ridge = fit_ridge(known[some], one_hot[some] - 1 / one_hot.shape[1], ROUGH_SETTING)
    return np.concatenate([_probabilities(ridge, rows[strip]) for strip in strips(len(rows), 256)])


def _sample(space: Space, labelled: Labelled) -> np.ndarray:
    size = min(SAMPLE_ROWS, SAMPLE_FLOATS // space.n_columns) - len(labelled.nodes)
    free = np.flatnonzero(~labelled.mask(space.layout.n_nodes))
    return free[evenly_spaced(len(free), max(0, size))]


def _probabilities(ridge: KernelRidge, rows: np.ndarray) -> np.ndarray:
    scores = ridge.scores(rows)
    scores = np.maximum(scores + 1 / scores.shape[1], 1e-6)
    return scores / scores.sum(axis=1, keepdims=True)


def _prior(features: np.ndarray, smoothed: np.ndarray, learner: Learner) -> TopScores:
    parts = [
        TopScores.of(learner.probabilities(features[strip], smoothed[strip]), KEPT_CLASSES)
        for strip in strips(len(features), 256)
    ]
    return TopScores(*map(np.concatenate, zip(*parts, strict=True)))


def _clamped(prior: TopScores, labels: Labelled, columns: slice) -> np.ndarray:
    return labels.clamp(prior.dense(columns), columns)
