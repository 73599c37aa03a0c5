"""The default model: linear probes and kernel ridge, blended and then propagated on the graph."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dal.blocks import Blocks, in_parallel, strips
from dal.graph import Space
from dal.learn.probe import Probe, fit_probe
from dal.learn.propagation import propagate
from dal.learn.ridge import KernelRidge, fit_ridge
from dal.learn.scores import Guesses, Labelled, TopScores, guess_in_groups
from dal.progress import stage

PROBE_STRENGTH = 30
# How firmly a row keeps the blend's scores against its neighbours'.
TAU = 1.0
# A row's prior keeps this many classes, which bounds the memory when there are thousands.
KEPT_CLASSES = 32


@dataclass(frozen=True, eq=False)
class Blend:
    plain: Probe
    smooth: Probe
    ridge: KernelRidge

    def probabilities(self, features: np.ndarray, smoothed: np.ndarray) -> np.ndarray:
        scores = np.maximum(self.ridge.scores(np.hstack([features, smoothed])), 1e-6)
        probes = self.plain.probabilities(features) + self.smooth.probabilities(smoothed)
        return probes / 4 + scores / (2 * scores.sum(axis=1, keepdims=True))


def fit_auto(space: Space, labelled: Labelled) -> Guesses:
    n_nodes = space.layout.n_nodes
    if labelled.n_classes == 1:
        return Guesses.constant(n_nodes, best=0, confidence=1.0)
    features, smoothed, graph = space.features, space.smoothed, space.graph
    with stage("Fitting the model", passes=4):
        blend = _fit_blend(features.take(labelled.nodes), smoothed.take(labelled.nodes), labelled)
    with stage("Scoring every row"):
        prior = features.map(_prior, smoothed, blend).persist()
    labels, held = labelled.by_block(prior), labelled.mask(n_nodes)

    def scores(columns: slice) -> Blocks:
        return propagate(graph, prior.map(_clamped, labels, columns), held, TAU, tol=1e-2).values

    with stage("Propagating labels", passes=20):
        return guess_in_groups(scores, n_nodes, labelled.n_classes)


def _fit_blend(features: np.ndarray, smoothed: np.ndarray, labelled: Labelled) -> Blend:
    one_hot = labelled.one_hot()
    probe = partial(fit_probe, one_hot=one_hot, strength=PROBE_STRENGTH)
    plain, smooth = in_parallel(probe, [features, smoothed])
    return Blend(plain, smooth, fit_ridge(np.hstack([features, smoothed]), one_hot))


def _prior(features: np.ndarray, smoothed: np.ndarray, blend: Blend) -> TopScores:
    parts = [
        TopScores.of(blend.probabilities(features[strip], smoothed[strip]), KEPT_CLASSES)
        for strip in strips(len(features), 256)
    ]
    return TopScores(*map(np.concatenate, zip(*parts, strict=True)))


def _clamped(prior: TopScores, labels: Labelled, columns: slice) -> np.ndarray:
    return labels.clamp(prior.dense(columns), columns)
