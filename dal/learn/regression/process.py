"""The default regression model: a Gaussian process whose metric, noise and scale are learned."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dal.blocks import evenly_spaced, strips
from dal.graph import nearest
from dal.learn.regression.evidence import Settings
from dal.learn.regression.posterior import MOST_LANDMARKS, LeftOut, Posterior, condition
from dal.learn.regression.warp import Warp

TUNING_LABELS = 1000
# A label is set aside if the others miss it by this many standard deviations, and by this share
# of the squares of all misses. The worst go first, as they also make their neighbours look wrong.
OUTLYING, OUTLYING_SHARE, MOST_REFITS = 6.0, 0.02, 3
# The misses at this many of the nearest labels, and this many average ones, scale a variance.
NEAR_LABELS, AVERAGE_LABELS = 12, 6
# Each setting that the labels decided makes a new label's miss larger than theirs, by this over n.
OPTIMISM = 4
FEWEST_FORESEEN, FORESEEN = 3, 0.15


@dataclass(frozen=True, eq=False)
class Process:
    """Labels are standardised."""

    posterior: Posterior
    warp: Warp
    centre: float  # of the warped labels
    variance: float  # the unit of the posterior's variances
    witnesses: np.ndarray  # labelled points
    misses: np.ndarray  # the square of each one's standardised leave-one-out residual; mean 1

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """For each stored row: the mean, the standard deviation and the magnification.

        That is the variance of the label over the posterior's, so it says where doubt costs most.
        """
        parts = []
        for strip in strips(len(rows), 32):
            points = self.posterior.covariance.placed(rows[strip])
            mean, variance = self.posterior(points)
            near = self.misses[nearest(points, self.witnesses, NEAR_LABELS)[0]]
            local = (near.sum(axis=1) + AVERAGE_LABELS) / (near.shape[1] + AVERAGE_LABELS)
            mean, std = self.unwarped(mean, variance * local)
            parts.append(np.c_[mean, std, std**2 / variance])
        return np.concatenate(parts)

    def unwarped(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.warp.undone(self.centre + mean, np.sqrt(self.variance * variance))

    def surprise(self, labels: np.ndarray, left_out: LeftOut) -> np.ndarray:
        """How many standard deviations each label is from what the others say of it."""
        residuals = self.warp(labels) - self.centre - left_out.mean
        return np.abs(residuals) / np.sqrt(self.variance * left_out.variance)

    def cut_to(self, rank: int, sample: np.ndarray) -> Self:
        points = self.posterior.covariance.placed(sample)
        return replace(self, posterior=self.posterior.cut_to(rank, points))


def fit_process(
    settings: Settings, rows: np.ndarray, labels: np.ndarray, trusted: np.ndarray
) -> tuple[Process, LeftOut]:
    """From the labels in the mask `trusted`, which are not all equal, less any that lie far out."""
    trusted = trusted.copy()
    for refit in range(MOST_REFITS + 1):
        used = np.flatnonzero(trusted)
        some = used[_tuning_rows(labels[used])]
        settings = settings.learned(rows[some], labels[some])
        process, left_out, misses = _given(settings, rows[used], labels[used])
        outliers = _outliers(misses)
        if refit == MOST_REFITS or not outliers.any() or not np.ptp(labels[used[~outliers]]):
            break
        trusted[used[outliers]] = False
    moments, doubted = np.empty((2, len(labels))), settings.covariance.placed(rows[~trusted])
    moments[:, trusted], moments[:, ~trusted] = left_out, process.posterior(doubted)
    # A label that was set aside may be true. Doubt around it draws the next batch there.
    witnesses = np.vstack([process.witnesses, doubted])
    misses = np.append(process.misses, np.full(len(doubted), OUTLYING**2))
    return replace(process, witnesses=witnesses, misses=misses), LeftOut(*moments)


def foreseeable(settings: Settings, rows: np.ndarray, marked: np.ndarray) -> bool:
    """Whether the rows say which labels are marked. Mistakes are scattered; discoveries are not."""
    if marked.sum() < FEWEST_FORESEEN:
        return False
    sides = np.flatnonzero(marked), np.flatnonzero(~marked)
    some = np.concatenate([side[evenly_spaced(len(side), TUNING_LABELS // 2)] for side in sides])
    rows, marked = rows[some], marked[some].astype(np.float64)
    covariance = settings.learned(rows, marked / marked.std()).covariance
    chances = condition(covariance, covariance.placed(rows), marked)[1].mean
    return bool(np.median(chances[marked > 0]) - marked.mean() > FORESEEN * (1 - marked.mean()))


def _tuning_rows(labels: np.ndarray) -> np.ndarray:
    """The extremes are among them, so that they are not all equal."""
    return np.union1d(evenly_spaced(len(labels), TUNING_LABELS), [labels.argmin(), labels.argmax()])


def _given(
    settings: Settings, rows: np.ndarray, labels: np.ndarray
) -> tuple[Process, LeftOut, np.ndarray]:
    warp, covariance, n = settings.warp(labels), settings.covariance, len(labels)
    points, centre = covariance.placed(rows), float(warp(labels).mean())
    posterior, left_out = condition(covariance, points, warp(labels) - centre)
    misses = (warp(labels) - centre - left_out.mean) ** 2 / left_out.variance
    optimism = 1 + OPTIMISM * settings.freedom / n
    variance, some = misses.mean() * optimism, evenly_spaced(n, MOST_LANDMARKS)
    misses /= misses.mean()
    return Process(posterior, warp, centre, variance, points[some], misses[some]), left_out, misses


def _outliers(misses: np.ndarray) -> np.ndarray:
    n, worst = len(misses), misses.max()
    # Each is measured against the others, as it would hide in its own share of the mean.
    studentised = misses * (n - 1) / np.maximum(n - misses, 1e-9)
    limit = max(OUTLYING**2, OUTLYING_SHARE * n)
    return (studentised > limit) & (misses > worst / 2) & (n >= 10)
