"""A Gaussian process given its labels. A point with covariances k to the landmarks has the mean
k′w and the variance k(x, x) + noise - |R k|².
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dal.blocks import Blocks, even_sizes, evenly_spaced, spans, strips
from dal.graph import squared_norms
from dal.kernels.staircase import times
from dal.learn.regression.covariance import PRIOR_VARIANCE, Covariance
from dal.solvers import inverse_factor

MOST_LANDMARKS, TASK_ROWS, NOISE_SAMPLE = 2500, 4096, 500
# Below this noise, float32 would lose what is left of the variance.
FLOAT32_NOISE = 3e-4
# Features are made in float32 if rounding of this variance, once whitened, is below the noise.
ROUNDING = 1e-10


class LeftOut(NamedTuple):
    """What the other labels say of each one."""

    mean: np.ndarray
    variance: np.ndarray


@dataclass(frozen=True, eq=False)
class Posterior:
    covariance: Covariance
    landmarks: np.ndarray
    weights: np.ndarray  # w
    root: np.ndarray  # R
    remainder: float = 0.0  # what the rows that were cut from R would add to |R k|², on average

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of a new label."""
        noise, (mean, explained) = self.covariance.noise, np.empty((2, len(points)))
        dtype = np.float32 if noise > FLOAT32_NOISE else np.float64
        whiten, weights = times(self.root.astype(dtype, copy=False).T), self.weights.astype(dtype)
        for strip in strips(len(points), len(self.landmarks) // 2):
            cross = self.covariance(points[strip], self.landmarks, dtype)
            mean[strip], explained[strip] = cross @ weights, squared_norms(whiten(cross))
        return mean, np.maximum(PRIOR_VARIANCE - explained - self.remainder, 0) + noise

    def cut_to(self, rank: int, sample: np.ndarray) -> Self:
        """With the `rank` rows of R that explain most of the sample's variance."""
        if rank >= len(self.root):
            return self
        explained = self.covariance(sample, self.landmarks) @ self.root.T
        shares, axes = np.linalg.eigh(explained.T @ explained / len(sample))
        return replace(self, root=axes[:, -rank:].T @ self.root, remainder=shares[:-rank].sum())


def condition(
    covariance: Covariance, points: np.ndarray, labels: np.ndarray
) -> tuple[Posterior, LeftOut]:
    if len(points) > MOST_LANDMARKS:
        return _through_landmarks(covariance, points, labels)
    root = inverse_factor(covariance.among(points) + covariance.noise * np.eye(len(points)))
    weights, variances = root.T @ (root @ labels), 1 / squared_norms(root.T)
    left_out = LeftOut(labels - weights * variances, variances)
    return Posterior(covariance, points, weights, root), left_out


def _through_landmarks(
    covariance: Covariance, points: np.ndarray, labels: np.ndarray
) -> tuple[Posterior, LeftOut]:
    """Ridge regression on Nyström features, where what those leave out of a label counts as noise.

    No label has less noise than the average, or those at the landmarks would outweigh the rest.
    """
    landmarks = points[evenly_spaced(len(points), MOST_LANDMARKS)]
    whiten = inverse_factor(covariance.among(landmarks) + 1e-7 * np.eye(len(landmarks)))
    at_landmarks = Posterior(covariance, landmarks, np.zeros(len(landmarks)), whiten)
    average = at_landmarks(points[evenly_spaced(len(points), NOISE_SAMPLE)])[1].mean()
    # The tasks are few, as each returns a matrix of landmarks by landmarks.
    sizes = even_sizes(len(points), max(TASK_ROWS, len(points) // 7))
    blocks = Blocks.of([points[span] for span in spans(sizes)])
    parts = blocks.map(
        _sums, blocks.split(labels), Blocks.of([at_landmarks], [1]), average
    ).persist()
    sums, own = parts.field(0).total(), parts.field(1).gather()
    values, vectors = np.linalg.eigh(sums[:-1, :-1])
    values, axes, noises = np.maximum(values, 0), vectors.T @ whiten, np.maximum(own, average)
    weights = vectors.T @ sums[:-1, -1] / (values + 1) @ axes
    root = np.sqrt(values / (values + 1))[:, None] * axes
    posterior = Posterior(covariance, landmarks, weights, root)
    mean, variance = blocks.map(_moments, Blocks.of([posterior], [1])).gather().T
    kept = np.clip(1 - (variance - own) / noises, 1e-6, 1)  # one less the leverage
    return posterior, LeftOut(labels - (labels - mean) / kept, noises / kept)


def _sums(
    points: np.ndarray, labels: np.ndarray, prior: Posterior, least_noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """[Φ, z]′[Φ, z] over the noise; and each label's variance given the landmarks' true values."""
    coarse = least_noise > max(FLOAT32_NOISE, ROUNDING * squared_norms(prior.root).sum())
    dtype, covariance = np.float32 if coarse else np.float64, prior.covariance
    whiten = times(prior.root.astype(dtype, copy=False).T)
    sums, own = np.zeros((len(prior.root) + 1,) * 2), np.empty(len(points))
    for strip in strips(len(points), 64):
        features = whiten(covariance(points[strip], prior.landmarks, dtype))
        own[strip] = np.maximum(PRIOR_VARIANCE - squared_norms(features), 0) + covariance.noise
        design = np.c_[features, labels[strip].astype(dtype)]
        design /= np.sqrt(np.maximum(own[strip, None], least_noise)).astype(dtype)
        sums += design.T @ design
    return sums, own


def _moments(points: np.ndarray, posterior: Posterior) -> np.ndarray:
    return np.stack(posterior(points), axis=1)
