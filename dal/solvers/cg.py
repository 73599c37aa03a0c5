"""Conjugate gradients for A X = B: all columns at once, with X and B in row blocks.

A column's bits do not depend on the columns beside it, so they can be shared out in any way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numba
import numpy as np

from dal.blocks import Blocks, persisted
from dal.errors import ConvergenceError
from dal.solvers.preconditioner import Level, Preconditioner, add_preconditioned, restrict

# A row is too short to vectorise, so sums work on flat runs of this many.
RUN_ROWS = 32
# BLAS sums in another order for columns that do not fill one of its tiles.
TILE_COLUMNS = 16


@dataclass(frozen=True)
class Solution:
    """`residual` is the worst column's, relative to its right-hand side, in the norm of M⁻¹."""

    last_iterate: Blocks
    converged: bool
    steps: int
    residual: float

    @classmethod
    def side_by_side(cls, parts: Sequence[Self]) -> Self:
        first, *others = (part.last_iterate for part in parts)
        converged, steps = all(part.converged for part in parts), max(part.steps for part in parts)
        residual = float(np.max([part.residual for part in parts]))
        return cls(first.map(_side_by_side, *others), converged, steps, residual)

    @property
    def values(self) -> Blocks:
        if not self.converged:
            raise ConvergenceError(
                f"conjugate gradients stopped at a residual of {self.residual:.1e} after "
                f"{self.steps} steps; it needs more steps, or the system is singular"
            )
        return self.last_iterate


class _State(NamedTuple):
    x: np.ndarray
    residual: np.ndarray
    sums: np.ndarray  # see `restrict`


class _Summary(NamedTuple):
    """What all blocks share. Each part has an entry for each column."""

    coarse: np.ndarray  # E⁻¹Z′r
    initial: np.ndarray  # the first r′M⁻¹r
    relative: np.ndarray
    moving: np.ndarray  # r′M⁻¹r; zero once converged, so that rounding cannot spoil the column
    momentum: np.ndarray


def conjugate_gradients(
    product: Callable[[Blocks], Blocks],
    rhs: Blocks,
    *,
    tol: float,
    max_steps: int,
    preconditioner: Preconditioner | None = None,
) -> Solution:
    """Solve from zero, for a symmetric A that is positive definite on the span of `rhs`.

    The blocks keep the precision of `rhs`. A step is one task graph.
    """
    preconditioner = preconditioner or Preconditioner.diagonal(rhs.map(_ones))
    rhs, levels, inverse = persisted(rhs, preconditioner.levels, preconditioner.coarse_inverse)
    state, summary = rhs.map(_start, levels, inverse.n_rows), None
    direction = state.field(0)
    for step in range(max_steps + 1):
        summary = state.field(2).summed().map(_summarise, inverse, summary, tol)
        direction = state.map(_turn, direction, levels, summary)
        state, direction, summary = persisted(state, direction, summary)
        residual = float(summary.compute()[0].relative.max(initial=0))
        if not residual > tol or step == max_steps:
            break
        image = product(direction)
        curvature = direction.map(_column_dots, image).summed()
        state = state.map(_advance, direction, image, curvature, levels, summary)
    return Solution(state.field(0), residual <= tol, step, residual)


def _side_by_side(*parts: np.ndarray) -> np.ndarray:
    return np.hstack(parts)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=~(bottom <= 0))


def _ones(rhs: np.ndarray) -> np.ndarray:
    return np.ones(len(rhs), rhs.dtype)


def _start(rhs: np.ndarray, level: Level, n_groups: int) -> _State:
    rhs = np.ascontiguousarray(rhs)
    return _State(np.zeros_like(rhs), rhs, restrict(rhs, *level, n_groups))


def _summarise(
    sums: np.ndarray, inverse: np.ndarray, earlier: _Summary | None, tol: float
) -> _Summary:
    width = sums.shape[1]
    coarse = (inverse @ np.pad(sums[:-1], [(0, 0), (0, -width % TILE_COLUMNS)]))[:, :width].copy()
    squares = sums[-1] + np.abs(_in_turn(coarse * sums[:-1]))
    initial = earlier.initial if earlier else squares
    relative = np.sqrt(_ratio(squares, initial))
    momentum = _ratio(squares, earlier.moving) if earlier else np.zeros_like(squares)
    return _Summary(coarse, initial, relative, np.where(relative > tol, squares, 0), momentum)


def _turn(state: _State, direction: np.ndarray, level: Level, summary: _Summary) -> np.ndarray:
    turned = direction * summary.momentum.astype(direction.dtype)
    add_preconditioned(turned, state.residual, *level, summary.coarse.astype(direction.dtype))
    return turned


def _advance(
    state: _State,
    direction: np.ndarray,
    image: np.ndarray,
    curvature: np.ndarray,
    level: Level,
    summary: _Summary,
) -> _State:
    length = _ratio(summary.moving, curvature).astype(direction.dtype)
    residual = _plus_scaled(state.residual, -length, image)
    sums = restrict(residual, *level, len(summary.coarse))
    return _State(_plus_scaled(state.x, length, direction), residual, sums)


def _plus_scaled(a: np.ndarray, factors: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a + factors * b, with a factor for each column."""
    out = np.empty(a.shape, a.dtype)
    _flat_plus_scaled(out.ravel(), a.ravel(), np.tile(factors, RUN_ROWS), b.ravel())
    return out


def _column_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    totals = np.zeros((RUN_ROWS, a.shape[1]))
    _flat_dots(totals.ravel(), a.ravel(), b.ravel())
    return _in_turn(totals)


def _in_turn(rows: np.ndarray) -> np.ndarray:
    """Their sum. NumPy's own would add a lone column in pairs."""
    return rows.cumsum(axis=0)[-1].copy()


@numba.njit(nogil=True, cache=True)
def _flat_plus_scaled(out: np.ndarray, a: np.ndarray, factors: np.ndarray, b: np.ndarray) -> None:
    for start in range(0, len(a), len(factors)):
        target, first, second = out[start : start + len(factors)], a[start:], b[start:]
        for place in range(len(target)):
            target[place] = first[place] + factors[place] * second[place]


@numba.njit(nogil=True, cache=True)
def _flat_dots(totals: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    for start in range(0, len(a), len(totals)):
        first, second = a[start : start + len(totals)], b[start:]
        for place in range(len(first)):
            totals[place] += np.float64(first[place]) * second[place]
