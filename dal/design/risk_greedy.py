"""Picks by expected risk, one after another, from a shortlist that fits in memory."""

from typing import NamedTuple

import numba
import numpy as np

from dal.blocks import strips
from dal.design.spacing import near_copies

# Pairs of rows compared again over a whole batch. If that covers every candidate after every pick,
# the picks are exact; if not, the candidates that led are the ones looked at again.
PAIRS, FEWEST_REFRESHED = 4e7, 16


class Shortlist(NamedTuple):
    """An entry for each of its rows. `groups` and `own` are as in `Covariance`."""

    scores: np.ndarray
    weights: np.ndarray  # the targets that a row stands for
    counts: np.ndarray  # the targets that it is
    candidate: np.ndarray
    groups: np.ndarray
    own: np.ndarray

    def cut(self, span: slice) -> "Shortlist":
        return Shortlist(*(part[span] for part in self))


def greedy_risk(
    shortlist: Shortlist,
    pieces: list[np.ndarray],
    shared: np.ndarray,
    n: int,
    batch: int,
    radius: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Up to n places in the shortlist, whose features are `pieces`, and each one's fall in risk."""
    field, rows = _ShortField(shortlist, shared, n), np.concatenate(pieces)
    near, free = near_copies(rows, radius), shortlist.candidate.copy()
    n_refreshed = max(FEWEST_REFRESHED, int(PAIRS / batch / len(rows)))
    estimates = np.full(len(rows), np.inf)
    picks: list[int] = []
    while len(picks) < n and len(places := np.flatnonzero(free)):
        if picks:
            places = np.sort(places[np.argsort(-estimates[places], kind="stable")[:n_refreshed]])
        estimates[places] = field.gains(places)
        picks.append(pick := places[estimates[places].argmax()])
        free &= ~near(pick)
        free[pick] = False
        field.label(pick)
    return np.array(picks), estimates[picks]


class _ShortField:
    """The field on the shortlist. G less C′C is its covariance now, with a row of C for a pick."""

    def __init__(self, shortlist: Shortlist, shared: np.ndarray, n: int) -> None:
        self._list, self._scores = shortlist, shortlist.scores.copy()
        used, self._groups = np.unique(shortlist.groups, return_inverse=True)
        self._shared = shared[np.ix_(used, shortlist.groups)]
        self._factor, self._n_picks = np.empty((n, len(self._scores))), 0
        self._leads = _leads(self._scores)

    def gains(self, places: np.ndarray) -> np.ndarray:
        gains, (_, weights, counts, *_) = np.empty(len(places)), self._list
        for strip in strips(len(places), len(weights)):
            own = places[strip]
            gains[strip] = _gains(self._rows(own), own, self._scores, self._leads, weights, counts)
        return gains

    def label(self, place: int) -> None:
        (covariance,) = self._rows(np.array([place]))
        change = -self._scores[place]
        change[self._scores[place].argmax()] += 1
        self._scores += (covariance / covariance[place]).clip(0, 1, dtype="f4")[:, None] * change
        self._factor[self._n_picks] = covariance / np.sqrt(covariance[place])
        self._n_picks, self._leads = self._n_picks + 1, _leads(self._scores)

    def _rows(self, places: np.ndarray) -> np.ndarray:
        earlier, diagonal = self._factor[: self._n_picks], (np.arange(len(places)), places)
        rows = self._shared[self._groups[places]] - earlier[:, places].T @ earlier
        rows[diagonal] = np.maximum(rows[diagonal] + self._list.own[places], 1e-12)
        return rows


@numba.njit(nogil=True, cache=True)
def _leads(scores: np.ndarray) -> np.ndarray:
    leads = np.empty(len(scores), np.float32)
    for row in range(len(scores)):
        first = second = np.float32(-1)
        for value in scores[row]:
            first, second = max(first, value), max(second, min(first, value))
        leads[row] = first - second
    return leads


@numba.njit(nogil=True, cache=True, fastmath=True)
def _gains(
    covariances: np.ndarray,
    places: np.ndarray,
    scores: np.ndarray,
    leads: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """Scores are a martingale, so only a row whose best class can change adds to a gain."""
    gains = np.empty(len(places))
    for number, place in enumerate(places):
        odds, covariance = scores[place], covariances[number]
        gain, scale = counts[place] * (1.0 - odds.max()), 1 / covariance[place]
        for row in range(len(scores)):
            pull = np.float32(min(covariance[row] * scale, 1))
            if 2 * pull <= leads[row] or weights[row] == 0 or row == place:
                continue
            own, best = scores[row], 0
            for label in range(len(odds)):
                if own[label] - pull * odds[label] > own[best] - pull * odds[best]:
                    best = label
            top, rise = own[best] - pull * odds[best], np.float32(0)
            for label in range(len(odds)):
                rise += odds[label] * max(
                    own[label] - pull * odds[label] + pull - top, np.float32(0)
                )
            gain += weights[row] * (rise + top - own.max())
        gains[number] = max(gain, 0.0)
    return gains
