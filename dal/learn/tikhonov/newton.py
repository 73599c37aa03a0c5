"""Any smooth loss on Nyström features of rows in blocks: Newton steps, by preconditioned CG.

The features Φ = K P are never formed. A pass makes a strip of K at a time, and multiplies it by a
few columns. The preconditioner is the Hessian of a sample of the rows, drawn by their curvature.
Weights have a column for each output, and their last row is the bias.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dal.blocks import Blocks, Inbox, spans, strips
from dal.errors import ConvergenceError
from dal.kernels import FeatureMap
from dal.learn.tikhonov.losses import SQUARE, Loss, Targets
from dal.solvers import conjugate_gradients, inverse_factor

# With so many rows a feature in the sample, a CG step cuts the excess loss about as many times.
FEWEST_PER_FEATURE, MOST_PER_FEATURE = 3, 20
MOST_STEPS, MOST_CG_STEPS, FORCING = 100, 50, 0.2
LENGTHS = 2.0 ** np.array([1, 0, -1, -2, -3, -5, -8, -12])


@dataclass(frozen=True, eq=False)
class Problem:
    loss: Loss
    features: FeatureMap
    ridge: float
    bias: bool = True

    def minimise(self, rows: Blocks, targets: Targets, start: np.ndarray, tol: float) -> np.ndarray:
        """Until a Newton step would lower no column's objective by more than the share `tol`."""
        wanted = rows.each(targets[span] for span in spans(rows.sizes))
        shared, weights = Blocks.of([self], [1]).persist(), start
        for _ in range(MOST_STEPS):
            state = rows.map(_evaluate, wanted, shared, weights).persist()
            losses, slope, totals = (state.field(part).total() for part in range(3))
            objective = losses + self._penalty(weights)
            factors = self._factors(rows, state.field(3), totals, shared)
            rhs = _whitened(-slope - self._stiffness * weights, factors.compute()[0])
            # An exact fit has no loss to be a share of, and float32 could not reach it.
            goal = tol * (objective + 1e-4 * rows.n_rows)
            excess = float(((rhs**2).sum(axis=0) / 2 / goal).max())
            if excess <= 1:
                return weights
            product = partial(_product, rows, state.field(3), shared, factors)
            within = excess**-0.5 if self.loss == SQUARE else max(excess**-0.5, FORCING)
            solution = conjugate_gradients(
                product, Blocks.of([rhs]), tol=within, max_steps=MOST_CG_STEPS
            )
            step = solution.last_iterate.map(_unwhitened, factors).gather()
            if self.loss != SQUARE:
                trials = rows.map(_losses_along, wanted, shared, weights, step).total()
                trials += [self._penalty(weights + length * step) for length in LENGTHS]
                step *= LENGTHS[trials.argmin(axis=0)] * (trials.min(axis=0) < objective)
            elif solution.converged and tol * excess < 0.5:
                return weights + step
            weights = weights + step
        raise ConvergenceError("Newton's method did not converge; a larger ridge makes it easier")

    def scored(
        self, rows: np.ndarray, weights: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """For each strip of the rows: where it is, its part of K, and its scores."""
        basis, coefficients = self.features.basis(), self.features.projection @ weights[:-1]
        coefficients = coefficients.astype(basis(rows[:1]).dtype)
        for strip in strips(len(rows), len(coefficients)):
            kernel = basis(rows[strip])
            yield strip, kernel, kernel @ coefficients + self.bias * weights[-1]

    def pulled_back(
        self, rows: np.ndarray, weights: np.ndarray, of_scores: Callable[..., np.ndarray]
    ) -> np.ndarray:
        """[Φ, 1]′ of_scores(strip, scores), summed over the strips."""
        sums = np.zeros((weights.shape[1], len(self.features.projection) + 1))
        for strip, kernel, scores in self.scored(rows, weights):
            values = of_scores(strip, scores)
            sums[:, :-1] += values.T.astype(kernel.dtype) @ kernel
            sums[:, -1] += self.bias * values.sum(axis=0)
        return np.vstack([(sums[:, :-1] @ self.features.projection).T, sums[:, -1]])

    @property
    def _stiffness(self) -> np.ndarray:
        return np.append(np.full(self.features.rank, 2 * self.ridge), not self.bias)[:, None]

    def _penalty(self, weights: np.ndarray) -> np.ndarray:
        return self.ridge * (weights[:-1] ** 2).sum(axis=0)

    def _factors(
        self, rows: Blocks, curvatures: Blocks, totals: np.ndarray, shared: Blocks
    ) -> Blocks:
        """One block: for each column of curvatures, L⁻¹, with LL′ about its Hessian."""
        rank = self.features.rank
        # The factors should cost about as much as the passes that they save.
        size = np.clip(
            rows.n_rows / (12 * len(totals)), FEWEST_PER_FEATURE * rank, MOST_PER_FEATURE * rank
        )
        drawn = rows.map(_draw, curvatures, totals / size)
        columns = Blocks.of([self._stiffness[:, 0]] * len(totals))
        return columns.map(_factor, Inbox(drawn), shared).summed().persist()


def _evaluate(
    rows: np.ndarray, targets: Targets, problem: Problem, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The loss, its gradient, the total curvature and each row's."""
    losses, curvatures = np.zeros(weights.shape[1]), []

    def slope(strip: slice, scores: np.ndarray) -> np.ndarray:
        wanted = targets[strip].dense()
        losses[:] += problem.loss.value(scores, wanted).sum(axis=0)
        first, second = problem.loss.derivatives(scores, wanted)
        curvatures.append(second.astype(np.float32))
        return first

    gradient, curvature = problem.pulled_back(rows, weights, slope), np.concatenate(curvatures)
    return losses, gradient, curvature.sum(axis=0, dtype=np.float64), curvature


def _losses_along(
    rows: np.ndarray, targets: Targets, problem: Problem, weights: np.ndarray, step: np.ndarray
) -> np.ndarray:
    losses = np.zeros((len(LENGTHS), step.shape[1]))
    for strip, _, scores in problem.scored(rows, np.hstack([weights, step])):
        here, along = np.hsplit(scores, 2)
        trials = here + LENGTHS[:, None, None] * along
        losses += problem.loss.value(trials, targets[strip].dense()).sum(axis=1)
    return losses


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
    return _whitened(bent + problem._stiffness * step, factors)
