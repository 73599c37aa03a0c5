"""Conjugate gradients for A X = B: all columns at once, with X and B in row blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dal.blocks import Blocks
from dal.errors import ConvergenceError


@dataclass(frozen=True)
class Solution:
    """`residual` is the worst column's, relative to its right-hand side."""

    last_iterate: Blocks
    converged: bool
    steps: int
    residual: float

    @property
    def values(self) -> Blocks:
        if not self.converged:
            raise ConvergenceError(
                f"conjugate gradients stopped at a residual of {self.residual:.1e} after "
                f"{self.steps} steps; the system is singular or badly conditioned"
            )
        return self.last_iterate


class _State(NamedTuple):
    x: np.ndarray
    residual: np.ndarray
    squares: np.ndarray


def conjugate_gradients(
    product: Callable[[Blocks], Blocks], rhs: Blocks, *, tol: float, max_steps: int
) -> Solution:
    """Solve from zero, for a symmetric A that is positive definite on the span of `rhs`.

    To precondition, scale the system before the call. The blocks keep the precision of `rhs`.
    """
    direction = rhs.persist()
    state = direction.map(_start).persist()
    initial = squares = state.field(2).total()
    for step in range(max_steps + 1):
        relative = np.sqrt(_ratio(squares, initial))
        residual = float(relative.max(initial=0))
        if not residual > tol or step == max_steps:
            break
        image = product(direction)
        curvature = direction.map(_column_dots, image).summed()
        # A column that has converged stands still, so rounding cannot spoil it.
        moving = np.where(relative > tol, squares, 0)
        state = state.map(_advance, direction, image, moving, curvature).persist()
        squares = state.field(2).total()
        direction = state.map(_turn, direction, _ratio(squares, moving)).persist()
    return Solution(state.field(0), residual <= tol, step, residual)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=~(bottom <= 0))


def _column_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", a, b).astype(np.float64)


def _start(rhs: np.ndarray) -> _State:
    return _State(np.zeros_like(rhs), rhs, _column_dots(rhs, rhs))


def _advance(
    state: _State,
    direction: np.ndarray,
    image: np.ndarray,
    squares: np.ndarray,
    curvature: np.ndarray,
) -> _State:
    length = _ratio(squares, curvature).astype(direction.dtype)
    residual = state.residual - length * image
    return _State(state.x + length * direction, residual, _column_dots(residual, residual))


def _turn(state: _State, direction: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return state.residual + weight.astype(direction.dtype) * direction
