"""The least eigenpairs of A x = θ M x by LOBPCG, with the vectors in row blocks of float64.

Each step takes the best vectors in the span of the iterate X, its last move P, and the
preconditioned residual W = T (AX - MXθ).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dal.blocks import Blocks
from dal.errors import ConvergenceError

Operator = Callable[[Blocks], Blocks]
# Directions that are independent by less than this are mostly rounding.
LEAST_INDEPENDENCE = 1e-10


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
    span, image = _persisted(start, product(start))
    grams = span.map(_grams, image, masses).total()
    width = _whitening(grams[0]).shape[1]
    for step in range(1, max_steps + 1):  # noqa: B007
        values, mix = _ritz(grams, width)
        kept, kept_image = span.map(np.matmul, mix), image.map(np.matmul, mix)
        residuals = kept.map(_residuals, kept_image, masses, values)
        search = precondition(residuals)
        span, image = kept.map(_beside, search), kept_image.map(_beside, product(search))
        sums = span.map(_grams, image, masses).summed(), residuals.map(_dots, search).summed()
        span, image, *shared = _persisted(span, image, *sums)
        grams, squares = Blocks.chain(shared).compute()
        residual = float(np.sqrt(np.abs(squares / values)[:count].max()))
        if not residual > tol:
            break
    vectors = span.map(_first_columns, min(count, width))
    return Eigenpairs(values[:count], vectors, residual <= tol, step, residual)


def _persisted(*parts: Blocks) -> list[Blocks]:
    done, ends = Blocks.chain(parts).persist(), np.cumsum([len(part) for part in parts])
    return [done[end - len(part) : end] for part, end in zip(parts, ends, strict=True)]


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


def _grams(span: np.ndarray, image: np.ndarray, masses: np.ndarray) -> np.ndarray:
    weighted = span * np.sqrt(masses)[:, None]
    return np.stack([weighted.T @ weighted, span.T @ image])


def _residuals(
    span: np.ndarray, image: np.ndarray, masses: np.ndarray, values: np.ndarray
) -> np.ndarray:
    return image[:, : len(values)] - span[:, : len(values)] * np.outer(masses, values)


def _beside(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.hstack([left, right])


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", a, b)


def _first_columns(span: np.ndarray, count: int) -> np.ndarray:
    return span[:, :count].copy()
