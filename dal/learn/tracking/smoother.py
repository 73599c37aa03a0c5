"""An exact Kalman smoother of the frames' features, whose blocks of frames run in parallel.

It is linear, so a block is filtered from a zero state, with more columns that carry the effect of
the state that enters it. The driver then joins the blocks through those few columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from dal.blocks import Blocks, even_spans, spans, waves
from dal.errors import DalError
from dal.kernels import FeatureMap
from dal.learn.tracking.annotations import sites_of
from dal.learn.tracking.dynamics import Dynamics
from dal.learn.tracking.recursions import filter_gains, precision_diagonal, unwhiten, whiten
from dal.learn.tracking.timeline import Timeline

FIRST_STATE_VARIANCE = 1e7  # next to no prior, and float64 keeps nine digits
GLITCH_NOISE = 1e6
# The large part of this many blocks' summaries is summed before it goes to the driver.
POOLED_BLOCKS = 12
NO_SITES, NO_TARGETS = np.empty(0, np.int64), np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Smoother:
    """Every site reads the map f = Φ w with unit noise, and `sites` also read their `targets`.

    The two readings of a site merge into one, V [w; I], whose variance is its `noises`.
    """

    dynamics: Dynamics
    steps: np.ndarray
    gains: np.ndarray
    noises: np.ndarray
    sites: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(
        cls,
        dynamics: Dynamics,
        agility: float,
        timeline: Timeline,
        annotated: tuple[np.ndarray, np.ndarray, float] = (NO_SITES, NO_TARGETS, 1.0),
    ) -> Self:
        """`annotated` has the sorted sites, their targets, and the variance of those."""
        sites, targets, noise = annotated
        steps = np.diff(timeline.times.repeat(dynamics.coupled), append=timeline.times[-1])
        noises = np.ones(len(steps))
        noises[sites_of(timeline.glitches, dynamics.coupled)] = GLITCH_NOISE
        noises[sites] = noise / (1 + noise)
        # A state that nothing leads to is only noise, in the first frame too.
        start = FIRST_STATE_VARIANCE * np.diag(dynamics.A.any(axis=1)) + agility * dynamics.Q
        gains = filter_gains(dynamics.A, dynamics.C, steps, agility * dynamics.Q, start, noises)
        if not (np.isfinite(gains).all() and (gains[:, -1] > 0).all()):
            raise DalError("the dynamics overflow: a state grows without bound and is not observed")
        return cls(dynamics, steps, gains, noises, sites, targets)

    @property
    def system(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.dynamics.A, self.dynamics.C, self.steps, self.gains

    def by_block(self, rows: Blocks) -> list[Self]:
        parts = []
        for span in spans([size * self.dynamics.coupled for size in rows.sizes]):
            own = slice(*np.searchsorted(self.sites, [span.start, span.stop]))
            part = replace(self, sites=self.sites[own] - span.start, targets=self.targets[own])
            steps, gains, noises = self.steps[span], self.gains[span], self.noises[span]
            parts.append(replace(part, steps=steps, gains=gains, noises=noises))
        return parts

    def readings(self, basis: np.ndarray) -> np.ndarray:
        values = np.hstack([basis, np.zeros((len(basis), self.targets.shape[1]))])
        share = self.noises[self.sites, None]
        values[self.sites] = np.hstack([share * basis[self.sites], (1 - share) * self.targets])
        return values

    def smooth(self, values: np.ndarray, ends: tuple[np.ndarray, ...] | None = None) -> np.ndarray:
        """The outputs C s that these readings imply. A block needs its `ends` from a `Sweep`."""
        state, pull = ends or np.zeros((2, len(self.dynamics.A), values.shape[1]))
        misfit = np.array(values, np.float64, order="C")
        whiten(*self.system, misfit, state)
        unwhiten(*self.system, misfit, pull)
        misfit *= -self.noises[:, None]
        return np.add(misfit, values, out=misfit)

    def variances(self) -> np.ndarray:
        """Of each site's output, given the readings."""
        diagonal = precision_diagonal(*self.system)
        return np.maximum(self.noises - self.noises**2 * diagonal, 0)


class Sweep(NamedTuple):
    """What one pass learns of a smoother. Probes are sites without a target, and no glitches."""

    cost: np.ndarray  # the least sum of squares is [w; I]′ cost [w; I]
    smoothed: np.ndarray  # the probes' outputs are smoothed [w; I]
    covariance: np.ndarray  # of the probes' outputs, given w
    ends: Sequence[tuple[np.ndarray, ...]]  # each block's state before it, and pull after it


class _Summary(NamedTuple):
    """Of one block. Its columns are the entering state, the readings, and its probes."""

    among_readings: np.ndarray | float  # that square of the Gram matrix
    gram: np.ndarray  # its other rows
    leaving: np.ndarray
    probed: np.ndarray


def basis_of(rows: np.ndarray, features: FeatureMap, coupled: int) -> np.ndarray:
    """Φ: a row for each site, with a constant and the features in the columns of its output."""
    basis = np.hstack([np.ones((len(rows), 1)), features(rows)])
    return basis if coupled == 1 else np.kron(basis, np.eye(coupled))


def sweep(
    rows: Blocks, features: FeatureMap, smoothers: Sequence[Smoother], probes: np.ndarray = NO_SITES
) -> list[Sweep]:
    """One pass for all the smoothers, which thus see the same features to the last bit."""
    coupled = smoothers[0].dynamics.coupled
    starts, rank = rows.starts * coupled, (1 + features.rank) * coupled
    own = np.split(probes, np.searchsorted(probes, starts[1:-1]))
    parts = rows.each(zip(*(smoother.by_block(rows) for smoother in smoothers), strict=True))
    local = rows.each(sites - start for sites, start in zip(own, starts, strict=False))
    summaries = rows.map(_summarise, features, parts, local)
    chains = [_Chain(s, rank + s.targets.shape[1], len(probes)) for s in smoothers]
    runs = even_spans(len(rows), POOLED_BLOCKS)
    pooled = Blocks.chain([summaries[run].listed().map(_pooled) for run in runs])
    for wave in waves(len(runs), 8 * len(smoothers) * (rank + max(map(len, own))) ** 2):
        for run in pooled[wave].compute():
            for chain, blocks in zip(chains, run, strict=True):
                for summary in blocks:
                    chain.add(summary)
    return [chain.finish() for chain in chains]


def _summarise(
    rows: np.ndarray, features: FeatureMap, parts: Sequence[Smoother], probes: np.ndarray
) -> list[_Summary]:
    basis, summaries = basis_of(rows, features, parts[0].dynamics.coupled), []
    units = np.arange(len(basis))[:, None] == probes
    for part in parts:
        m, readings = len(part.dynamics.A), part.readings(basis)
        values = np.hstack([np.zeros((len(basis), m)), readings, units])
        entering = np.eye(m, values.shape[1])
        leaving = whiten(*part.system, values, entering)
        gram, read = values.T @ values, slice(m, m + readings.shape[1])
        if len(part.sites):  # what merging two readings leaves out
            apart = np.hstack([basis[part.sites], -part.targets])
            gram[read, read] += apart.T * (1 - part.noises[part.sites]) @ apart
        square, others = gram[read, read].copy(), np.delete(gram, read, axis=0)
        summaries.append(_Summary(square, others, leaving, readings[probes]))
    return summaries


def _pooled(blocks: list[list[_Summary]]) -> list[list[_Summary]]:
    """By smoother. The first block of each holds the readings' square for them all."""
    return [
        [
            summary._replace(among_readings=0.0 if i else sum(s.among_readings for s in own))
            for i, summary in enumerate(own)
        ]
        for own in zip(*blocks, strict=True)
    ]


class _Chain:
    """Joins the summaries of consecutive blocks into [V, probes]′ M [V, probes]."""

    def __init__(self, smoother: Smoother, n_read: int, n_probes: int) -> None:
        self.n_read, self.n_probed = n_read, 0
        self.gram = np.zeros((n_read + n_probes, n_read + n_probes))
        self.state = np.zeros((len(smoother.dynamics.A), n_read + n_probes))
        self.links: list[Any] = []

    def add(self, block: _Summary) -> None:
        m, state = len(self.state), self.state
        columns = np.r_[: self.n_read, self.n_read + self.n_probed + np.arange(len(block.probed))]
        self.n_probed += len(block.probed)
        read, probes = slice(self.n_read), columns[self.n_read :]
        self.gram[read, read] += block.among_readings
        self.gram[np.ix_(probes, columns)] += block.gram[m:, m:]
        self.gram[read, probes] += block.gram[m:, m:][:, read].T
        cross, carry = np.zeros_like(state), block.leaving[:, :m].copy()
        cross[:, columns] = block.gram[:m, m:]
        self.links.append((state, cross, cross + block.gram[:m, :m] @ state, carry, block.probed))
        self.state = carry @ state
        self.state[:, columns] += block.leaving[:, m:]

    def finish(self) -> Sweep:
        states, crosses, gradients, carries, probed = zip(*self.links, strict=True)
        self.gram += np.vstack(states + crosses).T @ np.vstack(gradients + states)
        read, probes = slice(self.n_read), slice(self.n_read, None)
        pull, ends = np.zeros_like(self.state[:, read]), []
        for state, gradient, carry in reversed(list(zip(states, gradients, carries, strict=True))):
            ends.append((state[:, read].copy(), pull))
            pull = gradient[:, read] + carry.T @ pull
        smoothed = np.vstack(probed) - self.gram[probes, read]
        covariance = np.eye(self.n_probed) - self.gram[probes, probes]
        return Sweep(self.gram[read, read].copy(), smoothed, covariance, ends[::-1])
