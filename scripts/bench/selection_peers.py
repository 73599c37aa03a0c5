"""The selection methods that dal is compared with, and the classifiers that score them.

A peer is a function (X, labelled positions, their classes, n, seed) -> n new positions. Those that
need class probabilities take them from a linear probe, as their papers do. MaxHerding and Badge
give scikit-activeml's picks by cheaper algebra; tests/test_selection_peers.py holds them to it.

Picks and scores are kept in the benchmark cache: delete its `peers` folder after changing a peer.
"""

import heapq
from collections.abc import Callable
from itertools import combinations

import joblib
import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import softmax
from skactiveml.pool import TypiClust
from skactiveml.utils import check_random_state
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from scripts.bench.pools import CACHE

Array = np.ndarray
Peer = Callable[[Array, Array, Array, int, int], Array]

PROBE_C = 30
LOGISTIC_CS = (3, 10, 100)
SVM_C = 10
SVM_GAMMAS = (0.5, 1, 2)  # multiples of scikit-learn's gamma="scale"
TEMPERATURES = np.geomspace(0.2, 5, 15)

memory = joblib.Memory(CACHE / "peers", verbose=0)
_cosines: dict[str, Array] = {}


def unit_spread(X: Array) -> Array:
    centred = X - X.mean(axis=0)
    return centred / np.sqrt(centred.var(axis=0).sum())


def probe(X: Array, classes: Array, C: float = PROBE_C) -> LogisticRegression:
    return LogisticRegression(C=C, max_iter=1000).fit(X, classes)


def margin_uncertainty(probabilities: Array) -> Array:
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return 1 - (first - second)


def random(X: Array, labelled: Array, classes: Array, n: int, seed: int) -> Array:
    order = np.random.default_rng(seed).permutation(len(X))
    return order[~np.isin(order, labelled)][:n]


def margin(X: Array, labelled: Array, classes: Array, n: int, seed: int) -> Array:
    X = unit_spread(X)
    uncertainty = margin_uncertainty(probe(X[labelled], classes).predict_proba(X))
    uncertainty[labelled] = -1
    return np.argsort(-uncertainty, kind="stable")[:n]


def cosines(X: Array) -> Array:
    """Every pair's cosine. The latest pool's are kept, since each round needs them again."""
    key = joblib.hash(X)
    if key not in _cosines:
        _cosines.clear()
        unit = normalize(X)
        _cosines[key] = unit @ unit.T.copy()
    return _cosines[key]


def herd(X: Array, labelled: Array, weights: Array, radius: float, n: int) -> Array:
    """Lazy greedy on sum_i weights_i max_j exp(-|x_i - x_j|^2 / radius^2), rows at unit length."""
    similarity, weights = cosines(X), weights.astype(X.dtype)

    def kernel(rows: int | Array) -> Array:
        # The floor keeps a narrow kernel out of the denormal numbers, which are very slow.
        return np.exp(np.maximum((similarity[rows] - 1) * (2 / radius**2), -50))

    def gain(row: int) -> float:
        return float(np.maximum(kernel(row) - covered, 0) @ weights)

    covered = kernel(labelled).max(axis=0)
    heap = [(-gain(row), row) for row in np.setdiff1d(np.arange(len(X)), labelled).tolist()]
    heapq.heapify(heap)
    picks: list[int] = []
    while len(picks) < n:
        row = heapq.heappop(heap)[1]
        fresh = (-gain(row), row)
        if heap and fresh > heap[0]:
            heapq.heappush(heap, fresh)
        else:
            picks.append(row)
            covered = np.maximum(covered, kernel(row))
    return np.array(picks)


def max_herding(X: Array, labelled: Array, classes: Array, n: int, seed: int) -> Array:
    """Bae, Noh and Sutherland (2024), with their radius of 1."""
    return herd(X, labelled, np.ones(len(X)), 1.0, n)


def calibration_error(probabilities: Array, right: Array) -> float:
    confidence = probabilities.max(axis=1)
    return np.abs(np.bincount((confidence * 10).astype(int), right - confidence)).sum()


def calibrating_temperature(X: Array, classes: Array, seed: int) -> float:
    """The temperature of least expected calibration error on a held-out 30% of the labels."""
    order = np.random.default_rng(seed).permutation(len(X))
    held, kept = np.split(order, [len(X) * 3 // 10])
    model = probe(X[kept], classes[kept])
    logits, right = model.predict_log_proba(X[held]), model.predict(X[held]) == classes[held]
    return min(TEMPERATURES, key=lambda t: calibration_error(softmax(logits / t, axis=1), right))


def uherding(X: Array, labelled: Array, classes: Array, n: int, seed: int) -> Array:
    """Bae, Oliveira and Sutherland (2025): the radius is the least distance between two labels."""
    scaled = unit_spread(X)
    logits = probe(scaled[labelled], classes).predict_log_proba(scaled)
    temperature = calibrating_temperature(scaled[labelled], classes, seed)
    weights = margin_uncertainty(softmax(logits / temperature, axis=1))
    distances = pdist(normalize(X[labelled]))
    return herd(X, labelled, weights, float(distances[distances > 0].min()), n)


def typiclust(X: Array, labelled: Array, classes: Array, n: int, seed: int) -> Array:
    y = np.full(len(X), np.nan)
    y[labelled] = classes
    return TypiClust(random_state=seed).query(X, y, batch_size=n)


def badge(X: Array, labelled: Array, classes: Array, n: int, seed: int) -> Array:
    """k-means++ on the probe's gradients, each an outer product that is never formed."""
    X, free = unit_spread(X), np.setdiff1d(np.arange(len(X)), labelled)
    errors = probe(X[labelled], classes).predict_proba(X[free]).astype(np.float64)
    errors[np.arange(len(free)), errors.argmax(axis=1)] -= 1
    X = X[free]
    lengths = (errors**2).sum(axis=1) * (X**2).sum(axis=1)
    draws = check_random_state(seed, len(free) + 1)
    picks, nearest = [lengths.argmax()], lengths
    while len(picks) < n:
        last = picks[-1]
        distances = lengths + lengths[last] - 2 * (errors @ errors[last]) * (X @ X[last])
        nearest = np.clip(distances, 0, nearest)
        nearest[last] = 0
        picks.append(draws.choice(len(free), 1, replace=False, p=nearest / nearest.sum())[0])
    return free[picks]


PEERS: dict[str, Peer] = {
    "random": random,
    "margin": margin,
    "UHerding": uherding,
    "MaxHerding": max_herding,
    "TypiClust": typiclust,
    "Badge": badge,
}


def pool_accuracy(predicted: Array, truth: Array, labelled: Array) -> float:
    """A labelled row counts as right, for dal and for the peers alike."""
    right = predicted == truth
    right[labelled] = True
    return float(right.mean())


def svm_predictions(kernel: Array, labelled: Array, classes: Array) -> Array:
    """SVC's one-against-one vote by matrix products; its own predict takes ten times as long."""
    svm = SVC(C=SVM_C, kernel="precomputed").fit(kernel[labelled], classes)
    sign = -1 if len(svm.classes_) == 2 else 1  # scikit-learn flips the two-class case
    groups = np.split(np.arange(len(svm.support_)), np.cumsum(svm.n_support_)[:-1])
    parts = [svm.dual_coef_[:, group] @ kernel[:, svm.support_[group]].T for group in groups]
    votes = np.zeros((len(groups), len(kernel)), int)
    for bias, (i, j) in zip(svm.intercept_, combinations(range(len(groups)), 2), strict=True):
        first_wins = sign * (parts[i][j - 1] + parts[j][i] + bias) > 0
        votes[i] += first_wins
        votes[j] += ~first_wins
    return svm.classes_[votes.argmax(axis=0)]


@memory.cache
def picks(peer: str, X: Array, labelled: Array, classes: Array, n: int, seed: int) -> Array:
    return PEERS[peer](X, labelled, classes, n, seed)


@memory.cache
def probe_accuracy(X: Array, truth: Array, labelled: Array) -> float:
    X = unit_spread(X)
    return pool_accuracy(probe(X[labelled], truth[labelled]).predict(X), truth, labelled)


@memory.cache
def best_accuracy(X: Array, truth: Array, labelled: Array) -> float:
    """The best of three logistic regressions and three RBF SVMs, chosen on the true classes."""
    X, classes = unit_spread(X), truth[labelled]
    distances = euclidean_distances(X[labelled], X, squared=True).T
    guesses = [probe(X[labelled], classes, C).predict(X) for C in LOGISTIC_CS]
    guesses += [svm_predictions(np.exp(-g * distances), labelled, classes) for g in SVM_GAMMAS]
    return max(pool_accuracy(guess, truth, labelled) for guess in guesses)
