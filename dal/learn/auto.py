"""The default model: the learner scores every row, and its scores are propagated on the graph."""

import numpy as np

from dal.blocks import Blocks, strips
from dal.graph import Space
from dal.learn.calibration import calibrated
from dal.learn.learner import Learner, fit_learner, with_sample
from dal.learn.propagation import propagate
from dal.learn.scores import Guesses, Labelled, TopScores, guess_in_groups
from dal.progress import stage

SAMPLE_ROWS = 10_000
# A row's prior keeps this many classes, which bounds the memory when there are thousands.
KEPT_CLASSES = 32


def fit_auto(space: Space, labelled: Labelled) -> Guesses:
    n_nodes = space.layout.n_nodes
    if labelled.n_classes == 1:
        # Laplace's rule of succession: labels that all agree do not prove that no row differs.
        return Guesses.constant(n_nodes, best=0, confidence=1 - 1 / (len(labelled.nodes) + 2))
    features, smoothed, graph = space.features, space.smoothed, space.graph
    with stage("Fitting the model", passes=5):
        nodes = with_sample(space, labelled, SAMPLE_ROWS)
        learner = fit_learner(*space.take(nodes), labelled.one_hot())
    with stage("Scoring every row"):
        prior = features.map(_prior, smoothed, learner).persist()
    labels, held = labelled.by_block(prior), labelled.mask(n_nodes)

    def scores(columns: slice) -> Blocks:
        return propagate(
            graph, prior.map(_clamped, labels, columns), held, learner.tau, tol=1e-2
        ).values

    with stage("Propagating labels", passes=20):
        guesses = guess_in_groups(scores, n_nodes, labelled.n_classes)
    with stage("Calibrating the confidence", passes=6):
        return calibrated(guesses, space, labelled, learner)


def _prior(features: np.ndarray, smoothed: np.ndarray, learner: Learner) -> TopScores:
    parts = [
        TopScores.of(learner.probabilities(features[strip], smoothed[strip]), KEPT_CLASSES)
        for strip in strips(len(features), 32 + learner.ridge.coefficients.shape[1] // 4)
    ]
    return TopScores(*map(np.concatenate, zip(*parts, strict=True)))


def _clamped(prior: TopScores, labels: Labelled, columns: slice) -> np.ndarray:
    return labels.clamp(prior.dense(columns), columns)
