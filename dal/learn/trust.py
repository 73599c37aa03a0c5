"""How far the default model should trust the graph, and a linear probe, judged on held-out labels.

Each judgement is a paired test, whose z-score is squashed into a weight between 0 and 1.
"""

from functools import partial

import numpy as np
from scipy.special import expit

from dal.blocks import evenly_spaced, in_parallel
from dal.learn.probe import fit_probe
from dal.learn.ridge import TUNING_ROWS, left_out_residuals

# With few labels only the graph can help: it starts ahead by a z-score of this over their number.
GRAPH_HEAD_START = 50
LEAST_TRUST = 0.01
# The probe gets half the weight at this z-score, and is left out below the least share.
PROBE_HANDICAP, LEAST_SHARE = 2, 0.1
PROBE_STRENGTH = 100
FOLDS = 5
# Where the graph is trusted this much the classes are curved, and the probe is not worth a trial.
PLAINLY_CURVED = 0.97


def judge(features: np.ndarray, smoothed: np.ndarray, one_hot: np.ndarray) -> tuple[float, float]:
    """The trust in the graph, and the probe's share of the blend, from labelled rows."""
    some = evenly_spaced(len(one_hot), TUNING_ROWS)
    some = some[one_hot[some] @ one_hot[some].sum(axis=0) > 1]  # a lone label cannot be held out
    if not len(some):
        return 1.0, 0.0
    features, one_hot = features[some], one_hot[some][:, one_hot[some].any(axis=0)]
    residuals = partial(left_out_residuals, targets=one_hot - 1 / one_hot.shape[1])
    plain, joined = in_parallel(residuals, [features, np.hstack([features, smoothed[some]])])
    lead = _z_score((plain**2 - joined**2).sum(axis=1))
    trust = max(LEAST_TRUST, float(expit((lead + GRAPH_HEAD_START / len(some)) / 2)))
    if trust > PLAINLY_CURVED or len(some) < FOLDS * one_hot.shape[1]:
        return trust, 0.0
    ridge_guesses = (one_hot - (joined if lead > 0 else plain)).argmax(axis=1)
    share = float(expit(_probe_lead(features, one_hot, ridge_guesses) - PROBE_HANDICAP))
    return trust, share if share >= LEAST_SHARE else 0.0


def _z_score(differences: np.ndarray) -> float:
    return float(differences.mean() * np.sqrt(len(differences)) / (differences.std() + 1e-9))


def _probe_lead(features: np.ndarray, one_hot: np.ndarray, rival_guesses: np.ndarray) -> float:
    folds = [np.arange(len(features)) % FOLDS == fold for fold in range(FOLDS)]
    guesses, classes = np.empty(len(features), int), one_hot.argmax(axis=1)
    answers = in_parallel(partial(_probe_guesses, features, one_hot), folds)
    for held, answer in zip(folds, answers, strict=True):
        guesses[held] = answer
    return _z_score((guesses == classes).astype(int) - (rival_guesses == classes))


def _probe_guesses(features: np.ndarray, one_hot: np.ndarray, held: np.ndarray) -> np.ndarray:
    probe = fit_probe(features[~held], one_hot[~held], PROBE_STRENGTH)
    return probe.probabilities(features[held]).argmax(axis=1)
