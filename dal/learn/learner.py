"""The default model before propagation: kernel ridge on [X, S], in a metric that it teaches itself.

A first fit guesses the classes of a sample of the pool. Labels and guesses together are enough to
learn a metric, in which the next fit guesses better.
"""

from dataclasses import dataclass, replace

import numpy as np

from dal.blocks import evenly_spaced
from dal.graph import Space
from dal.learn.metric import discriminant_axes, principal_axes, typical_length
from dal.learn.probe import Probe, fit_probe
from dal.learn.ridge import MOST_LANDMARKS, UNTUNED, KernelRidge, fit_ridge
from dal.learn.scores import Labelled
from dal.learn.trust import PROBE_STRENGTH, judge

LESSONS = 2
SAMPLE_FLOATS = 8 << 20
FEWEST_AXES, LABELS_PER_AXIS = 64, 32
# Wider rows are first cut to this many principal components.
MOST_COMPONENTS = 512


@dataclass(frozen=True, eq=False)
class Learner:
    plain_axes: np.ndarray  # map X to a median length of 1
    smooth_axes: np.ndarray  # map S to a median length of `graph_trust`
    ridge: KernelRidge
    graph_trust: float
    probe: Probe | None
    probe_share: float

    @property
    def tau(self) -> float:
        """How firmly a row keeps its own scores against its neighbours'."""
        return 1 / max(0.01, self.graph_trust * (1 - self.probe_share))

    def probabilities(self, features: np.ndarray, smoothed: np.ndarray) -> np.ndarray:
        mapped = np.hstack([features @ self.plain_axes, smoothed @ self.smooth_axes])
        blend = _probabilities(self.ridge, mapped)
        if self.probe:
            blend += self.probe_share * (self.probe.probabilities(features) - blend)
        return blend

    def through(self, basis: np.ndarray) -> "Learner":
        """For whole rows, if this was fitted to `rows @ basis`."""
        return replace(
            self,
            plain_axes=basis @ self.plain_axes,
            smooth_axes=basis @ self.smooth_axes,
            probe=self.probe and self.probe.through(basis),
        )


def with_sample(space: Space, labelled: Labelled, most: int) -> np.ndarray:
    """The labelled nodes, topped up to `most` by unlabelled ones."""
    size = min(most, SAMPLE_FLOATS // space.n_columns) - len(labelled.nodes)
    free = np.flatnonzero(~labelled.mask(space.layout.n_nodes))
    return np.append(labelled.nodes, free[evenly_spaced(len(free), max(0, size))])


def fit_learner(
    features: np.ndarray, smoothed: np.ndarray, one_hot: np.ndarray, like: Learner | None = None
) -> Learner:
    """`one_hot` has the classes of the first rows. The others are an unlabelled sample.

    The settings are chosen on held-out labels, unless they are to be those of `like`.
    """
    if features.shape[1] > MOST_COMPONENTS:
        basis = principal_axes(features, MOST_COMPONENTS)
        return fit_learner(features @ basis, smoothed @ basis, one_hot, like).through(basis)
    n_labels, n_classes = one_hot.shape
    known = features[:n_labels], smoothed[:n_labels]
    trust, share = (like.graph_trust, like.probe_share) if like else judge(*known, one_hot)
    n_axes = max(FEWEST_AXES, n_classes, n_labels // LABELS_PER_AXIS)
    mapped = np.hstack([features, trust * smoothed])
    for _ in range(LESSONS if len(features) > n_labels else 1):
        axes = discriminant_axes(features, _known_and_guessed(mapped, one_hot), n_axes)
        plain, smooth = (axes / typical_length(rows @ axes) for rows in (features, smoothed))
        mapped = np.hstack([features @ plain, smoothed @ (trust * smooth)])
    ridge = fit_ridge(
        mapped[:n_labels], one_hot - 1 / n_classes, like.ridge.setting if like else None
    )
    probe = fit_probe(features[:n_labels], one_hot, PROBE_STRENGTH) if share else None
    return Learner(plain, trust * smooth, ridge, trust, probe, share)


def _known_and_guessed(rows: np.ndarray, one_hot: np.ndarray) -> np.ndarray:
    known, sample = one_hot.argmax(axis=1), rows[len(one_hot) :]
    if not len(sample):
        return known
    some = evenly_spaced(len(known), MOST_LANDMARKS)
    ridge = fit_ridge(rows[some], one_hot[some] - 1 / one_hot.shape[1], UNTUNED)
    return np.append(known, ridge.scores(sample).argmax(axis=1))


def _probabilities(ridge: KernelRidge, rows: np.ndarray) -> np.ndarray:
    scores = ridge.scores(rows)
    scores = np.maximum(scores + 1 / scores.shape[1], 1e-6)
    return scores / scores.sum(axis=1, keepdims=True)
