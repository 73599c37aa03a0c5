"""Turns the lead of the best class into the chance that it is right."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from dal.errors import ConvergenceError
from dal.graph import Space
from dal.learn.held_out import held_out
from dal.learn.learner import Learner
from dal.learn.scores import Guesses, Labelled

ENOUGH_LABELS = 2000
QUANTILES = 5
# Added to each quantile's count, so that a lone label cannot speak for a fifth of the pool.
EXTRA_COUNT = 3
PENALTY = 0.02
# The runner-up's share of the leader's score, below which it tells no more.
LEAST_RIVAL = 0.02


def calibrated(guesses: Guesses, space: Space, labelled: Labelled, learner: Learner) -> Guesses:
    """Fit a logistic curve in the lead to whether the guesses for held-out labels were right.

    Active selection labels the hard rows, so those are reweighted to the pool's spread of leads.
    """
    # A class's only label is bound to be missed without it, which says nothing about the rest.
    shared = np.bincount(labelled.classes)[labelled.classes] > 1
    if not shared.any() or len(np.unique(labelled.nodes)) < 2:
        return guesses
    held, probabilities = held_out(space, labelled, learner, ENOUGH_LABELS)
    held, probabilities = held[shared[held]], probabilities[shared[held]]
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    leads, pool = _lead(second / first), _lead(1 - guesses.margin / guesses.confidence)
    bins = np.searchsorted(np.quantile(pool, np.arange(1, QUANTILES) / QUANTILES), leads)
    weights = 1 / (np.bincount(bins)[bins] + EXTRA_COUNT)
    right = probabilities.argmax(axis=1) == labelled.classes[held]
    # Laplace's rule of succession: a few labels that are all right do not prove certainty.
    hedged = (right * len(right) + 1) / (len(right) + 2)
    bias, slope = _fit_curve(leads, hedged, weights * len(weights) / weights.sum())
    return replace(guesses, confidence=expit(bias + slope * pool).astype(np.float32))


def _lead(rival_share: np.ndarray) -> np.ndarray:
    """The log of the best class's score over the next one's."""
    return -np.log(np.fmax(rival_share, LEAST_RIVAL))


def _fit_curve(leads: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    design = np.c_[np.ones(len(leads)), leads]
    # With no evidence, the odds are the ratio of the two scores.
    prior = np.array([0.0, 1.0])

    def loss(curve: np.ndarray) -> tuple[float, np.ndarray]:
        logits, offset = design @ curve, curve - prior
        value = weights @ (np.logaddexp(0, logits) - right * logits) + PENALTY * offset @ offset
        return value, design.T @ (weights * (expit(logits) - right)) + 2 * PENALTY * offset

    # A larger lead never means less confidence.
    result = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=[(None, None), (0.1, None)])
    if not result.success:
        raise ConvergenceError(f"the calibration did not converge: {result.message}")
    return result.x
