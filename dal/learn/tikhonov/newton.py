"""Newton's method on rows in blocks. A step takes one pass over them all, which tests the last
step and begins the next. Each column of the weights stops, or backs off, on its own.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dal.blocks import Blocks, spans
from dal.errors import ConvergenceError
from dal.learn.tikhonov.hessian import Hessian
from dal.learn.tikhonov.losses import HINGE, SQUARE, Loss, Targets
from dal.learn.tikhonov.problem import Problem

MOST_STEPS = 100
# The Hessian's sample grows with each step, so that what few rows bend is not missed for long.
ROWS_PER_FEATURE, GROWTH = 30, 1.3
# The first steps move scores further than the hinge's corner is wide, so they take the curvature
# of a wider corner.
BLURRED = [replace(HINGE, width=factor * HINGE.width) for factor in (3.0, 2.1, 1.5)]
# A perfect fit has no loss for `tol` to be a share of, so each row counts as having this much more.
SQUARE_FLOOR, MARGIN_FLOOR = 1e-4, 0.03


class _Point(NamedTuple):
    """Each part has a column for each output that is still being solved."""

    weights: np.ndarray
    objective: np.ndarray
    gradient: np.ndarray


def minimise(
    problem: Problem, rows: Blocks, targets: Targets, start: np.ndarray, tol: float
) -> np.ndarray:
    """Until a Newton step would lower no column's objective by more than the share `tol`."""
    shared, solved = Blocks.of([problem], [1]).persist(), np.empty_like(start)
    left, step = np.arange(start.shape[1]), np.zeros_like(start)
    here = _Point(start.copy(), np.full(len(left), np.inf), np.zeros_like(start))
    floor = rows.n_rows * (SQUARE_FLOOR if problem.loss == SQUARE else MARGIN_FLOOR)
    for count in range(MOST_STEPS):
        blurred = BLURRED[count] if problem.loss == HINGE and count < len(BLURRED) else None
        wanted = rows.each(targets.only(left)[span] for span in spans(rows.sizes))
        state = rows.map(_evaluate, wanted, shared, here.weights + step, blurred).persist()
        moved = _advance(here, _penalised(problem, here.weights + step, state), step)
        if not moved.any():
            continue
        curvatures, done = state.field(2), moved.copy()
        if problem.loss != SQUARE:
            curvatures = curvatures.map(np.take, np.flatnonzero(moved), 1)
        hessian = Hessian(problem, shared, rows, curvatures, ROWS_PER_FEATURE * GROWTH**count)
        goal = tol * (here.objective[moved] + floor)
        step[:, moved], done[moved] = hessian.step(here.gradient[:, moved], goal, tol)
        done &= blurred is None
        solved[:, left[done]] = (here.weights + step)[:, done]
        left, step, here = left[~done], step[:, ~done], _Point(*(p[..., ~done] for p in here))
        if not len(left):
            return solved
    raise ConvergenceError("Newton's method did not converge; a larger ridge makes it easier")


def _penalised(problem: Problem, weights: np.ndarray, state: Blocks) -> _Point:
    objective = state.field(0).total() + problem.ridge * (weights[:-1] ** 2).sum(axis=0)
    return _Point(weights, objective, state.field(1).total() + problem.stiffness * weights)


def _advance(here: _Point, trial: _Point, step: np.ndarray) -> np.ndarray:
    """Move the columns of `here` in which `trial` is better, and shorten the others' steps."""
    before, after = (here.gradient * step).sum(axis=0), (trial.gradient * step).sum(axis=0)
    # The objective is convex, so it has fallen if it is still falling, whatever the rounding says.
    moved = (trial.objective < here.objective + 0.05 * before) | (after <= 0)
    for ours, theirs in zip(here, trial, strict=True):
        ours[..., moved] = theirs[..., moved]
    step[:, ~moved] *= (before[~moved] / (before - after)[~moved]).clip(0.1, 0.5)
    return moved


def _evaluate(
    rows: np.ndarray, targets: Targets, problem: Problem, weights: np.ndarray, blurred: Loss | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The loss, its gradient, and each row's curvatures, under `blurred` if that is given."""
    losses, curvatures = np.zeros(weights.shape[1]), []

    def slope(strip: slice, scores: np.ndarray) -> np.ndarray:
        wanted = targets[strip].dense()
        losses[:] += problem.loss.value(scores, wanted).sum(axis=0)
        first, second = problem.loss.derivatives(scores, wanted)
        second = blurred.derivatives(scores, wanted)[1] if blurred else second
        curvatures.append(second.astype(np.float32))
        return first

    gradient = problem.pulled_back(rows, weights, slope)
    return losses, gradient, np.concatenate(curvatures)
