"""The least eigenpairs of A x = θ M x by LOBPCG, with the vectors in row blocks of float64.

Each step takes the best vectors in the span of the iterate X, its last move P, and the
preconditioned residual W = T (AX - MXθ).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dal.blocks import Blocks, strips
from dal.errors import ConvergenceError

Operator = Callable[[Blocks], Blocks]
# Directions that are independent by less than this are mostly rounding.
LEAST_INDEPENDENCE = 1e-10


class _State(NamedTuple):
    """A block's rows. The parts are joined only a strip at a time, which stays in the cache."""

    span: list[np.ndarray]  # S = [X, P, W], in parts
    image: list[np.ndarray]  # AS
    sums: np.ndarray  # S′MS, S′AS, and a third that begins with r′Tr


@dataclass(frozen=True)
class Eigenpairs:
    """`residual` is the worst √(r′Tr / θ). If T is near A⁻¹, its square is θ's relative error."""

    values: np.ndarray
    last_iterate: Blocks
    converged: bool
    steps: int
    residual: float

    @property
    def vectors(self) -> Blocks:
        """M-orthonormal columns, for the rising `values`."""
        if not self.converged:
            raise ConvergenceError(
                f"the eigensolver stopped at a residual of {self.residual:.1e} after "
                f"{self.steps} steps; it needs more steps, or a looser tolerance"
            )
        return self.last_iterate


def least_eigenpairs(
    product: Operator,
    masses: Blocks,
    start: Blocks,
    count: int,
    *,
    precondition: Operator,
    tol: float,
    max_steps: int,
) -> Eigenpairs:
    """For M = diag(masses), and a symmetric A that is positive definite on the range of T.

    The search stays within that range, so T may project known eigenvectors out. `start` must lie
    in it, and columns beyond `count` speed the last pairs up. A step is one task graph.
    """
    masses, start = masses.persist(), start.persist()
    state = start.map(_started, product(start), masses).persist()
    grams = state.field(2).total()
    width = _whitening(grams[0]).shape[1]
    for step in range(1, max_steps + 1):  # noqa: B007
        values, mix = _ritz(grams[:2], width)
        moved = state.map(_moved, mix, masses, values)
        search = precondition(moved.field(2))
        state = moved.map(_extended, search, product(search), masses)
        done = Blocks.chain([state, state.field(2).summed()]).persist()
        state, grams = done[:-1], done[-1:].compute()[0]
        residual = float(np.sqrt(np.abs(grams[2, 0, :width] / values)[:count].max()))
        if not residual > tol:
            break
    vectors = state.map(_first_columns, min(count, width))
    return Eigenpairs(values[:count], vectors, residual <= tol, step, residual)


def _ritz(grams: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The least Ritz values, and the combinations that give the next X and then P."""
    mass, stiffness = grams
    whitening = _whitening(mass)
    values, vectors = np.linalg.eigh(whitening.T @ stiffness @ whitening)
    best, others = whitening @ vectors[:, :width], whitening @ vectors[:, width:]
    # P is the part of the old X that the new one leaves out. Orthonormal, it loses no digits.
    moves = others @ np.linalg.qr(others.T @ mass[:, :width])[0]
    return values[:width], np.hstack([best, moves])


def _whitening(gram: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))[:, None]
    values, vectors = np.linalg.eigh(gram / lengths / lengths.T)
    kept = values > LEAST_INDEPENDENCE * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept]) / lengths


def _started(span: np.ndarray, image: np.ndarray, masses: np.ndarray) -> _State:
    return _measured([span], [image], masses)


def _measured(span: list[np.ndarray], image: list[np.ndarray], masses: np.ndarray) -> _State:
    width, roots = sum(part.shape[1] for part in span), np.sqrt(masses)[:, None]
    sums = np.zeros((3, width, width))
    for strip in strips(len(masses), 8 * width):
        rows = _joined(span, strip)
        sums[1] += rows.T @ _joined(image, strip)
        rows *= roots[strip]
        sums[0] += rows.T @ rows
    return _State(span, image, sums)


def _moved(
    state: _State, mix: np.ndarray, masses: np.ndarray, values: np.ndarray
) -> list[np.ndarray]:
    """[X, P], its image, and the residual."""
    width = len(values)
    span, image, residual = (np.empty((len(masses), n)) for n in (*[mix.shape[1]] * 2, width))
    for strip in strips(len(masses), 8 * len(mix)):
        np.matmul(_joined(state.span, strip), mix, out=span[strip])
        np.matmul(_joined(state.image, strip), mix, out=image[strip])
        residual[strip] = image[strip, :width] - span[strip, :width] * masses[strip, None] * values
    return [span, image, residual]


def _extended(
    moved: list[np.ndarray], search: np.ndarray, image: np.ndarray, masses: np.ndarray
) -> _State:
    state = _measured([moved[0], search], [moved[1], image], masses)
    state.sums[2, 0, : search.shape[1]] = np.einsum("ij,ij->j", moved[2], search)
    return state


def _joined(parts: list[np.ndarray], strip: slice) -> np.ndarray:
    return np.hstack([part[strip] for part in parts])


def _first_columns(state: _State, count: int) -> np.ndarray:
    return state.span[0][:, :count].copy()
