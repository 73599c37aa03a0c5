"""How much it matters to be right about each node: the doubts of two models, added.

The default model's doubts alone pick labels that suit no other. A linear probe's keep the labels
useful for whatever is trained on them later.
"""

from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from dal.blocks import evenly_spaced
from dal.design.protocol import Round
from dal.learn import Guesses
from dal.learn.learner import MOST_COMPONENTS
from dal.learn.metric import principal_axes
from dal.learn.probe import fit_probe
from dal.learn.scores import guess_by_rows
from dal.progress import stage

# The model's margins are small even where it is right, so only a high power singles out its doubts.
MODEL_POWER, PROBE_POWER = 5, 3
# The probe's doubts weigh this many times the model's in all.
PROBE_WEIGHT = 2
PROBE_STRENGTH, PROBE_ROWS = 30, 2000
# Keeps rows that both models are sure of in the draw, for when nothing else is left.
LEAST_IMPORTANCE = 1e-9


@runtime_checkable
class _Fitted(Protocol):
    """Beliefs that come from our model. A user's own probabilities get no second opinion."""

    @property
    def guesses(self) -> Guesses: ...


def importance(round: Round) -> np.ndarray:
    weights = round.beliefs.uncertainty.astype(np.float64) ** MODEL_POWER
    if round.labelled.n_classes > 1 and isinstance(round.beliefs, _Fitted):
        probe = _probe_guesses(round)
        agreed = probe.best == round.beliefs.guesses.best
        doubt = (1 - agreed * probe.margin.astype(np.float64)) ** PROBE_POWER
        doubt[round.labelled.nodes] = 0
        # Rows of which nothing is known are not matched, so they stay ahead.
        weights += doubt * (PROBE_WEIGHT * weights[weights < 1].sum() / (doubt.sum() or 1))
    return np.maximum(weights, LEAST_IMPORTANCE)


def _probe_guesses(round: Round) -> Guesses:
    features, labelled = round.space.features, round.labelled
    some = evenly_spaced(len(labelled.nodes), PROBE_ROWS)
    classes = labelled.classes[some]
    present = np.unique(classes)
    with stage("Asking a linear probe", passes=2):
        rows, one_hot = features.take(labelled.nodes[some]), classes[:, None] == present
        if rows.shape[1] > MOST_COMPONENTS:
            basis = principal_axes(rows, MOST_COMPONENTS)
            probe = fit_probe(rows @ basis, one_hot, PROBE_STRENGTH).through(basis)
        else:
            probe = fit_probe(rows, one_hot, PROBE_STRENGTH)
        guesses = guess_by_rows(probe.probabilities, features)
    return replace(guesses, best=present[guesses.best])
