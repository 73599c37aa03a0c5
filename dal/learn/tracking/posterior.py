"""The track, its uncertainty, and the frames that would lower that most.

With D(f) the least of Σ|f(xₜ) − C sₜ|² + Σ|sₜ − A sₜ₋₁|² / (agility Q) over the states, and Dᵤ(f)
the same with Σ|uₜ − C sₜ|² / noise over the annotations added, the map f minimises

    ridge |f|² + D(f) + (Dᵤ(f) − D(f)) / slack,

and the track is C s at the least of Dᵤ. The same sum, as an energy, gives the variances.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import LinAlgError, cholesky, solve_triangular

from dal.blocks import Blocks, even_sizes, evenly_spaced, one_blas_thread
from dal.errors import DalError
from dal.graph import Scaling, squared_norms
from dal.kernels import FeatureMap, Kernel, choose_kernel, nystroem
from dal.learn.tracking.annotations import Annotations, sites_of
from dal.learn.tracking.dynamics import Dynamics
from dal.learn.tracking.smoother import NO_SITES, NO_TARGETS, Smoother, Sweep, basis_of, sweep
from dal.learn.tracking.timeline import Timeline
from dal.learn.tracking.tuning import Setting, tune
from dal.solvers.greedy import greedy_ted

BLOCK_FRAMES = 2048
LANDMARKS, MOST_WEIGHTS = 500, 4000
SHORTLIST, LARGEST_BATCH = 1000, 1000


class Track(NamedTuple):
    """Each has a column for each output. It is NaN where there are too few annotations to tell."""

    outputs: np.ndarray
    std: np.ndarray
    # The map to the outputs less `Posterior.origin`: the constant's row, then each feature's.
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Posterior:
    rows: Blocks
    timeline: Timeline
    features: FeatureMap
    dynamics: Dynamics
    annotations: Annotations
    origin: np.ndarray
    setting: Setting
    scales: np.ndarray

    @classmethod
    @one_blas_thread()
    def of(
        cls,
        rows: Blocks,
        times: np.ndarray,
        scaling: Scaling,
        dynamics: Dynamics,
        annotations: Annotations,
        given: Mapping[str, float],
        n_landmarks: int = LANDMARKS,
    ) -> Self:
        """`times` are whole steps. What `given` lacks of the five parameters is chosen."""
        _check_sizes(dynamics.coupled, annotations.values.shape[1], min(n_landmarks, rows.n_rows))
        rows = rows.resized(even_sizes(rows.n_rows, BLOCK_FRAMES // dynamics.coupled))
        kernel = choose_kernel(rows, scaling, "rbf", given.get("gamma"))
        landmarks = rows.take(evenly_spaced(rows.n_rows, n_landmarks))
        features = cache(partial(_features, kernel, landmarks, len(landmarks) == rows.n_rows))
        origin = np.ma.masked_invalid(annotations.values).mean(axis=0).filled(0)
        origin = origin * dynamics.rests_anywhere()
        fixed = {**given, "width": 1.0} if "gamma" in given else given
        centred = Annotations(annotations.frames, annotations.values - origin)
        timeline = Timeline.of(rows, times, annotations.frames)
        _, setting, scales = tune(rows, timeline, features, dynamics, centred, fixed)
        chosen = features(setting.width)
        return cls(rows, timeline, chosen, dynamics, annotations, origin, setting, scales)

    @one_blas_thread()
    def track(self) -> Track:
        """Two passes. An annotated frame keeps its annotation, with no uncertainty."""
        coupled, frames, given = self.dynamics.coupled, *self.annotations
        patterns = list(Annotations(frames, given - self.origin).patterns(coupled))
        smoothers = [self._smoother(pattern.sites, pattern.targets) for pattern in patterns]
        free, *swept = sweep(self.rows, self.features, [self._smoother(), *smoothers])
        means, variances = np.full((2, self.rows.n_rows * coupled, len(self.scales)), np.nan)
        weights = np.full((len(free.cost), len(self.scales)), np.nan)
        for (columns, _, _), smoother, bound in zip(patterns, smoothers, swept, strict=True):
            spread, weights[:, columns] = self._map(free, bound)
            parts = self.rows.each(zip(smoother.by_block(self.rows), bound.ends, strict=True))
            found = self.rows.map(_estimate, self.features, parts, spread, weights[:, columns])
            means[:, columns], of_map = np.split(found.gather(), [-1], axis=1)
            own = self.setting.slack * (smoother.variances() + self.setting.noise)
            variances[:, columns] = (of_map + own[:, None]) * self.scales[columns]
        outputs = means.reshape(self.rows.n_rows, -1) + self.origin
        std = np.sqrt(variances).reshape(outputs.shape)
        known, column = np.nonzero(~np.isnan(given))
        outputs[frames[known], column], std[frames[known], column] = given[known, column], 0
        return Track(outputs, std, weights.reshape(1 + self.features.rank, -1))

    @one_blas_thread()
    def select(self, n: int) -> np.ndarray:
        """Frames that greedily lower the summed variance most, on a shortlist. One pass."""
        coupled = self.dynamics.coupled
        check_batch(n, coupled)
        barred = np.append(self.annotations.frames, self.timeline.glitches)
        left = np.delete(np.arange(self.rows.n_rows), barred)
        shortlist = left[evenly_spaced(len(left), max(SHORTLIST // coupled, 3 * n))]
        if not n or not len(shortlist):
            return shortlist[:0]
        sites = sites_of(self.annotations.frames, coupled)
        smoothers = [self._smoother(), self._smoother(sites, np.empty((len(sites), 0)))]
        free, bound = sweep(self.rows, self.features, smoothers, sites_of(shortlist, coupled))
        root = bound.smoothed @ self._map(free, bound)[0]
        covariance = root @ root.T + self.setting.slack * bound.covariance
        of_frames = np.einsum("isjs->ij", covariance.reshape(len(shortlist), coupled, -1, coupled))
        everyone, noise = np.ones(len(shortlist), bool), self.setting.slack * self.setting.noise
        return shortlist[greedy_ted(of_frames / coupled, everyone, everyone, n, noise)[0]]

    @one_blas_thread()
    def mapped(self, rows: Blocks, weights: np.ndarray, consecutive: bool) -> np.ndarray:
        """The outputs of new frames, smoothed under the dynamics if they are a sequence."""
        outputs = rows.map(self.features.then(weights[1:])).gather() + weights[0]
        if consecutive:
            timeline = Timeline(np.arange(rows.n_rows))
            smoother = Smoother.of(self.dynamics, self.setting.agility, timeline)
            outputs = smoother.smooth(outputs.reshape(len(smoother.noises), -1))
        return outputs.reshape(rows.n_rows, -1) + self.origin

    def _smoother(self, sites: np.ndarray = NO_SITES, targets: np.ndarray = NO_TARGETS) -> Smoother:
        known = sites, targets, self.setting.noise
        return Smoother.of(self.dynamics, self.setting.agility, self.timeline, known)

    def _map(self, free: Sweep, bound: Sweep) -> tuple[np.ndarray, np.ndarray]:
        """R, with R R′ the covariance of the weights, and their mean."""
        rank, slack = len(free.cost), self.setting.slack
        precision = free.cost + (bound.cost[:rank, :rank] - free.cost) / slack
        try:
            factor = cholesky(precision + self.setting.ridge * np.eye(rank))
        except LinAlgError:
            raise DalError("the track is lost in rounding; raise the ridge or the slack") from None
        spread = solve_triangular(factor, np.eye(rank))
        return spread, -spread @ (spread.T @ bound.cost[:rank, rank:]) / slack


def check_batch(n: int, coupled: int) -> None:
    if n > LARGEST_BATCH // coupled:
        raise DalError(f"a batch has at most {LARGEST_BATCH // coupled:,} frames, not {n:,}")


def _check_sizes(coupled: int, n_outputs: int, n_landmarks: int) -> None:
    if n_outputs and coupled not in (1, n_outputs):
        raise DalError(
            f"the observation matrix has {coupled} rows, but the number of outputs is {n_outputs}; "
            "give it one row, or one for each output"
        )
    if coupled * n_landmarks > MOST_WEIGHTS:
        raise DalError(f"use at most {MOST_WEIGHTS // coupled:,} landmarks, not {n_landmarks:,}")


def _features(kernel: Kernel, landmarks: np.ndarray, exact: bool, width: float) -> FeatureMap:
    narrowed = replace(kernel, gamma=kernel.gamma * width)
    return nystroem(narrowed, landmarks, np.float64 if exact else np.float32)


def _estimate(
    rows: np.ndarray,
    features: FeatureMap,
    part: Sequence[Any],
    spread: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Each site's outputs, and last the variance that comes from the map."""
    smoother, ends = part
    basis = basis_of(rows, features, smoother.dynamics.coupled)
    of_map, of_targets = np.split(smoother.smooth(smoother.readings(basis), ends), [len(spread)], 1)
    return np.column_stack([of_map @ weights + of_targets, squared_norms(of_map @ spread)])
