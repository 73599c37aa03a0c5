"""Solves for one Newton step by conjugate gradients.

The preconditioner is the Hessian of a sample of the rows, drawn by their curvature. Under a margin
loss the products see only a larger such sample, so their cost does not grow with the labels.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dal.blocks import Blocks, Inbox, strips
from dal.learn.tikhonov.losses import SQUARE
from dal.learn.tikhonov.problem import Problem
from dal.solvers import conjugate_gradients, inverse_factor

# With so many rows a feature in the sample, a CG step cuts the excess loss about as many times.
FEWEST_PER_FEATURE, MOST_PER_FEATURE = 3, 20
MOST_CG_STEPS, FORCING = 50, 0.2


@dataclass(frozen=True, eq=False)
class Hessian:
    problem: Problem
    shared: Blocks  # the problem, where tasks can reach it
    rows: Blocks
    curvatures: Blocks  # of each row: a column for each output, or one for all
    per_feature: float  # the rows in the larger sample

    def step(
        self, gradient: np.ndarray, goal: np.ndarray, tol: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Newton's step; and for each column, whether less than `goal` is left to gain after it."""
        rows, curvatures, exact = self.rows, self.curvatures, self.problem.loss == SQUARE
        totals = curvatures.map(np.sum, 0, np.float64).total()
        factors = self._factors(totals)
        rhs = _whitened(-gradient, factors.compute()[0])
        excess = (rhs**2).sum(axis=0) / 2 / goal
        done, within = excess <= 1, float(excess.max(initial=1)) ** -0.5
        if done.all():
            return np.zeros_like(rhs), done
        if not exact:
            size = self.per_feature * self.problem.features.rank
            thin = rows.map(_thinned, curvatures, np.where(done, np.inf, totals / size)).persist()
            rows, curvatures, within = thin.field(0), thin.field(1), max(within, FORCING)
        product = partial(_product, rows, curvatures, self.shared, factors)
        solution = conjugate_gradients(
            product, Blocks.of([rhs * ~done]), tol=within, max_steps=MOST_CG_STEPS
        )
        # The square loss is its own parabola. From far away, rounding would still spoil the step.
        done |= exact and solution.converged and tol * excess.max() < 0.5
        return solution.last_iterate.map(_unwhitened, factors).gather(), done

    def _factors(self, totals: np.ndarray) -> Blocks:
        """One block: for each column of curvatures, L⁻¹, with LL′ about its Hessian."""
        # The factors should cost about as much as the passes that they save.
        bounds = self.problem.features.rank * np.array([FEWEST_PER_FEATURE, MOST_PER_FEATURE])
        size = np.clip(self.rows.n_rows / (12 * len(totals)), *bounds)
        drawn = self.rows.map(_draw, self.curvatures, totals / size)
        columns = Blocks.of([self.problem.stiffness[:, 0]] * len(totals))
        return columns.map(_factor, Inbox(drawn), self.shared).summed().persist()


def _thinned(
    rows: np.ndarray, curvatures: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One sample for all columns, and the curvatures that each of its rows stands for."""
    chances = (curvatures / thresholds).max(axis=1).clip(max=1)
    chosen = chances > np.random.default_rng(0).random(len(rows))
    return rows[chosen], curvatures[chosen] / chances[chosen, None]


def _draw(
    rows: np.ndarray, curvatures: np.ndarray, thresholds: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each column, some rows and the curvature that each stands for."""
    draws = np.random.default_rng(0).random(len(rows))
    chosen = curvatures > draws[:, None] * thresholds
    weights = np.maximum(curvatures, thresholds)
    return [(rows[mask], weight[mask]) for mask, weight in zip(chosen.T, weights.T, strict=True)]


def _factor(
    stiffness: np.ndarray, drawn: list[tuple[np.ndarray, np.ndarray]], problem: Problem
) -> list[np.ndarray]:
    rows, weights = map(np.concatenate, zip(*drawn, strict=True))
    hessian = np.diag(stiffness)
    for strip in strips(len(rows), 64):
        features = problem.features(rows[strip])
        design = np.c_[features, np.full(len(features), problem.bias, features.dtype)]
        design *= np.sqrt(weights[strip, None]).astype(design.dtype)
        hessian += design.T @ design
    # Rounding must not make it indefinite.
    hessian[np.diag_indices(len(hessian))] *= 1 + 100 * np.finfo(design.dtype).eps
    return [inverse_factor(hessian)]


def _whitened(values: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    parts = zip(factors, np.hsplit(values, len(factors)), strict=True)
    return np.hstack([factor @ part for factor, part in parts])


def _unwhitened(values: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    return _whitened(values, [factor.T for factor in factors])


def _product(
    rows: Blocks, curvatures: Blocks, shared: Blocks, factors: Blocks, direction: Blocks
) -> Blocks:
    """L⁻¹ H L⁻′ direction."""
    step = direction.map(_unwhitened, factors)
    return step.map(_penalised, rows.map(_bend, curvatures, shared, step).summed(), shared, factors)


def _bend(
    rows: np.ndarray, curvatures: np.ndarray, problem: Problem, step: np.ndarray
) -> np.ndarray:
    return problem.pulled_back(rows, step, lambda strip, scores: curvatures[strip] * scores)


def _penalised(
    step: np.ndarray, bent: np.ndarray, problem: Problem, factors: list[np.ndarray]
) -> np.ndarray:
    return _whitened(bent + problem.stiffness * step, factors)
