"""Chooses the tracker's parameters by how well they predict annotations that are held out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from dal.blocks import Blocks, evenly_spaced
from dal.graph import squared_norms
from dal.kernels import FeatureMap
from dal.learn.tracking.annotations import Annotations, Pattern, sites_of
from dal.learn.tracking.dynamics import Dynamics
from dal.learn.tracking.smoother import Smoother, Sweep, sweep
from dal.learn.tracking.timeline import Timeline

# The first of each is used until there are enough annotations to choose. The cost of a map grows
# with the number of frames T, so the ridge is in units of T and the slack in units of 1 / T.
RIDGES = (1e-7, 1e-5, 1e-3)
SLACKS = (20.0, 600.0, 20_000.0)
NOISES = (1e-3, 0.1, 10.0)
FEWEST_FRAMES, MOST_SITES = 6, 200
# A span is the number of frames in which the process noise moves an output by 1: a long one is a
# low agility. The search moves it by powers of √2, and gamma by powers of 3.
LONGEST_SPAN, WIDTH_STEPS = 2000, range(-3, 6)
SPAN_IN_LAGS = 1.5  # the first span, in units of `correlation_lag`


class Setting(NamedTuple):
    width: float  # gamma, as a multiple of the first kernel's
    agility: float
    ridge: float
    slack: float
    noise: float


class Trial(NamedTuple):
    error: float
    setting: Setting
    # For each column of targets, what turns the model's variances into the outputs' units.
    scales: np.ndarray


def tune(
    rows: Blocks,
    timeline: Timeline,
    features: Callable[[float], FeatureMap],
    dynamics: Dynamics,
    annotations: Annotations,
    given: Mapping[str, float],
) -> Trial:
    """The best setting that has the `given` fields. `features` makes the map of a width."""
    some = evenly_spaced(len(annotations.frames), MOST_SITES // dynamics.coupled)
    held_out = Annotations(annotations.frames[some], annotations.values[some])
    search = _Search(
        rows, timeline, features, dynamics, held_out, given, SPAN_IN_LAGS * correlation_lag(rows)
    )
    span = width = 0
    if search.is_free("agility"):
        # Where the features say little, the span must reach from one annotation to the next.
        gap = np.median(np.diff(timeline.times[held_out.frames]))
        starts = [0, -2, 2, 2 * round(np.log2(gap / search.first_span))]
        span = starts[np.argmin(search.errors(starts, 0))]
        span = _descend(lambda steps: search.errors(steps, 0), span, 2)
    if search.is_free("width"):
        width = _descend(lambda steps: [search.errors([span], s)[0] for s in steps], width, 1)
    if search.is_free("agility"):
        span = _descend(lambda steps: search.errors(steps, width), span, 1)
    return search.trials([span], width)[0]


def correlation_lag(rows: Blocks) -> float:
    """The lag at which two frames are halfway from as alike as neighbours to unrelated."""
    lags = np.unique(np.geomspace(1, max(1, min(LONGEST_SPAN, rows.n_rows // 2)), 16).astype(int))
    if len(lags) < 2:
        return 1.0
    anchors = evenly_spaced(rows.n_rows - lags[-1], 64)
    pairs = rows.take((anchors + np.r_[0, lags][:, None]).ravel())
    first, *later = np.split(pairs, len(lags) + 1)
    squares = np.array([squared_norms(frames - first) for frames in later], np.float64)
    # Means, as the object may be at rest half of the time; capped, as a frame may be wild.
    apart = np.maximum.accumulate(squares.clip(0, np.quantile(squares, 0.95)).mean(axis=1))
    return float(np.interp((apart[0] + apart[-1]) / 2, apart, lags)) if np.ptp(apart) else 1.0


def _descend(errors: Callable[[list[int]], list[float]], at: int, stride: int) -> int:
    while move := int(np.argmin(errors(steps := [at, at - stride, at + stride]))):
        at = steps[move]
    return at


@dataclass
class _Search:
    rows: Blocks
    timeline: Timeline
    features: Callable[[float], FeatureMap]
    dynamics: Dynamics
    annotations: Annotations
    given: Mapping[str, float]
    first_span: float
    tried: dict[tuple[float, float], Trial] = field(default_factory=dict)

    def is_free(self, name: str) -> bool:
        return name not in self.given and len(self.annotations.frames) >= FEWEST_FRAMES

    def errors(self, span_steps: Sequence[int], width_step: int) -> list[float]:
        if width_step not in WIDTH_STEPS:
            return [np.inf]
        return [trial.error for trial in self.trials(span_steps, width_step)]

    def trials(self, span_steps: Sequence[int], width_step: int) -> list[Trial]:
        """The best at each span. Those that are new cost one pass together."""
        width = 3.0**width_step
        spans = np.clip(self.first_span * 2 ** (np.array(span_steps) / 2), 1, LONGEST_SPAN)
        agilities = [self.given.get("agility") or self.dynamics.agility(round(s)) for s in spans]
        if new := [a for a in dict.fromkeys(agilities) if (width, a) not in self.tried]:
            smoothers = [Smoother.of(self.dynamics, agility, self.timeline) for agility in new]
            probes = sites_of(self.annotations.frames, self.dynamics.coupled)
            passes = sweep(self.rows, self.features(width), smoothers, probes)
            for agility, swept in zip(new, passes, strict=True):
                self.tried[width, agility] = self._best(swept, probes, width, agility)
        return [self.tried[width, agility] for agility in agilities]

    def _grid(self, name: str, values: Sequence[float], unit: float) -> list[float]:
        if name in self.given:
            return [self.given[name]]
        return [value * unit for value in (values if self.is_free(name) else values[:1])]

    def _best(self, swept: Sweep, probes: np.ndarray, width: float, agility: float) -> Trial:
        n_frames, coupled = self.rows.n_rows, self.dynamics.coupled
        costs, axes = np.linalg.eigh(swept.cost)
        smoothed, trials = swept.smoothed @ axes, []
        patterns = list(self.annotations.patterns(coupled))
        folds = [_folds(pattern.sites // coupled, n_frames) for pattern in patterns]
        slacks, noises = self._grid("slack", SLACKS, 1 / n_frames), self._grid("noise", NOISES, 1)
        for ridge in self._grid("ridge", RIDGES, n_frames):
            of_map = smoothed / (ridge + costs.clip(0)) @ smoothed.T
            for slack, noise in product(slacks, noises):
                prior = of_map + slack * (swept.covariance + noise * np.eye(len(probes)))
                error, scales = 0.0, np.full(self.annotations.values.shape[1] // coupled, np.nan)
                for pattern, fold in zip(patterns, folds, strict=True):
                    own = np.ix_(*[np.searchsorted(probes, pattern.sites)] * 2)
                    part, scales[pattern.columns] = _held_out(prior[own], pattern, fold)
                    error += part
                trials.append(Trial(error, Setting(width, agility, ridge, slack, noise), scales))
        return min(trials, key=lambda trial: trial.error)


def _folds(frames: np.ndarray, n_frames: int) -> np.ndarray:
    """A fold for each annotation. Those closer than a typical frame is to one go together.

    Else a run of annotated frames would vouch for a model that only interpolates in time.
    """
    sample = evenly_spaced(n_frames, 1000)
    typical = np.median(abs(sample[:, None] - frames).min(axis=1))
    runs = np.cumsum(np.diff(frames, prepend=frames[0]) >= max(typical, 1))
    return runs + np.searchsorted(frames, frames) * 4 // len(frames)


def _held_out(prior: np.ndarray, pattern: Pattern, folds: np.ndarray) -> tuple[float, np.ndarray]:
    """Twice the held-out annotations' negative log density, at each column's best scale; and those.

    With P the precision, the others leave of fold F the residual (P_FF)⁻¹ (P u)_F. A plain squared
    error would be ruled by the frames at the extremes, which are the ones that get selected.
    """
    if not np.ptp(folds):
        return 0.0, np.full(len(pattern.columns), np.nan)
    precision = np.linalg.inv(prior)
    covariance = np.linalg.inv(precision * (folds == folds[:, None]))
    variances = abs(covariance.diagonal()[:, None])
    scales = ((covariance @ (precision @ pattern.targets)) ** 2 / variances).mean(axis=0)
    telling = (np.ptp(pattern.targets, axis=0) > 0) & (scales > 0)
    return np.log(variances * scales[telling]).sum(), scales
