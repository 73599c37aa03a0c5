"""The default model: the learner scores every row, and its scores are propagated on the graph."""

import numpy as np

from dal.blocks import Blocks, evenly_spaced, strips
from dal.graph import Space
from dal.learn.learner import Learner, fit_learner
from dal.learn.propagation import propagate
from dal.learn.scores import Guesses, Labelled, TopScores, guess_in_groups
from dal.progress import stage

# The sample tops the labelled rows up to this many, or to this many floats if the rows are wide.
SAMPLE_ROWS, SAMPLE_FLOATS = 10_000, 8 << 20
# A row's prior keeps this many classes, which bounds the memory when there are thousands.
KEPT_CLASSES = 32


def fit_auto(space: Space, labelled: Labelled) -> Guesses:
    n_nodes = space.layout.n_nodes
    if labelled.n_classes == 1:
        return Guesses.constant(n_nodes, best=0, confidence=1.0)
    features, smoothed, graph = space.features, space.smoothed, space.graph
    with stage("Fitting the model", passes=5):
        nodes = np.append(labelled.nodes, _sample(space, labelled))
        learner = fit_learner(features.take(nodes), smoothed.take(nodes), labelled.one_hot())
    with stage("Scoring every row"):
        prior = features.map(_prior, smoothed, learner).persist()
    labels, held = labelled.by_block(prior), labelled.mask(n_nodes)
    # How firmly a row keeps its own scores against its neighbours'.
    tau = 1 / max(0.01, learner.graph_trust * (1 - learner.probe_share))

    def scores(columns: slice) -> Blocks:
        return propagate(graph, prior.map(_clamped, labels, columns), held, tau, tol=1e-2).values

    with stage("Propagating labels", passes=20):
        return guess_in_groups(scores, n_nodes, labelled.n_classes)


def _sample(space: Space, labelled: Labelled) -> np.ndarray:
    size = min(SAMPLE_ROWS, SAMPLE_FLOATS // space.n_columns) - len(labelled.nodes)
    free = np.flatnonzero(~labelled.mask(space.layout.n_nodes))
    return free[evenly_spaced(len(free), max(0, size))]


def _prior(features: np.ndarray, smoothed: np.ndarray, learner: Learner) -> TopScores:
    parts = [
        TopScores.of(learner.probabilities(features[strip], smoothed[strip]), KEPT_CLASSES)
        for strip in strips(len(features), 256)
    ]
    return TopScores(*map(np.concatenate, zip(*parts, strict=True)))


def _clamped(prior: TopScores, labels: Labelled, columns: slice) -> np.ndarray:
    return labels.clamp(prior.dense(columns), columns)
