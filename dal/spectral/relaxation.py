"""The cut relaxed to a semidefinite program: each free code becomes any unit vector vᵢ.

That is min tr QY over Y = VV′ with diag Y = 1. As |Ψ′MV|² = max over B of 2⟨B, Ψ′MV⟩ - |B|², and
the best vᵢ for a given B is the direction of ψᵢB, only the small matrix B is searched for:

    max 2 Σ mᵢ|ψᵢB| + 2⟨B, F⟩ - |B|²,   F = Σ mᵢψᵢ′yᵢ over the labelled nodes.

For any aᵢ > 0, S = Σ (mᵢ / aᵢ) ψᵢ′ψᵢ and any t above the eigenvalues of S, the inequality
2|ψᵢB| ≤ t aᵢ + |ψᵢB|² / t aᵢ bounds this by t Σ mᵢaᵢ + tr F′(I - S/t)⁻¹F, whatever the rank of B.
That is the dual bound, and with aᵢ = |ψᵢB| it is tight at the optimum.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from dal.errors import ConvergenceError
from dal.graph import squared_norms
from dal.spectral.moments import gram_of
from dal.spectral.problem import Problem

SPARE_RANK, MORE_RANK = 6, 2
ROUNDS = (30, 60, 120, 240, 480, 960, 1920)
# Where |ψᵢB| is about 1.
SHORTEST = 1e-12


@dataclass(frozen=True, eq=False)
class Relaxed:
    """The program's least cost lies between `bound` and `cost`. No cut costs less than `bound`."""

    factor: np.ndarray  # B
    cost: float
    bound: float

    @property
    def gap(self) -> float:
        return (self.cost - self.bound) / self.cost


def relax(problem: Problem, tol: float, rng: np.random.Generator) -> Relaxed:
    """Climb, and raise the rank along the directions that the dual finds wanting."""
    pull = problem.class_sums.T @ problem.codes
    pull = pull if len(problem.codes) else pull[:, :0]  # F, which takes the first columns of B
    length = np.sqrt(problem.weights.sum())
    factor = rng.normal(size=(len(pull), pull.shape[1] + SPARE_RANK))
    factor = _plus(factor * length / np.linalg.norm(factor), pull)
    for steps in ROUNDS:
        factor = _climb(problem, pull, factor, steps)
        bound, wanting = _dual(problem, pull, factor)
        reached = _plus(_response(problem, factor), pull)
        relaxed = Relaxed(factor, problem.cost(np.sum(reached**2)), problem.cost(bound))
        if relaxed.gap <= tol:
            return relaxed
        factor = np.hstack([factor, 0.01 * length * wanting])
    raise ConvergenceError(
        f"the relaxation stopped at a gap of {relaxed.gap:.1e} after {sum(ROUNDS):,} steps; "
        "it needs a looser tolerance, or a larger ridge"
    )


def _climb(problem: Problem, pull: np.ndarray, factor: np.ndarray, steps: int) -> np.ndarray:
    length = np.sqrt(problem.weights.sum())

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        target = _plus(_response(problem, length * flat.reshape(factor.shape)), pull).ravel()
        return flat @ (flat - 2 * target / length), 2 * (flat - target / length)

    options = {"maxiter": steps, "ftol": 0, "gtol": 1e-12}
    found = minimize(loss, factor.ravel() / length, jac=True, method="L-BFGS-B", options=options)
    return length * found.x.reshape(factor.shape)


def _dual(problem: Problem, pull: np.ndarray, factor: np.ndarray) -> tuple[float, np.ndarray]:
    """An upper bound on |Ψ′MV|², and the leading eigenvectors of S."""
    sums = problem.whitened.map(_dual_sums, problem.free_weights, factor).total()
    values, vectors = np.linalg.eigh(sums[:-1, :-1])
    # Every t gives a true bound, so a grid is enough.
    t = values[-1] + np.geomspace(1e-13, 1, 4000) * max(1, values[-1])
    bounds = t * sums[-1, -1] + t * (squared_norms(vectors.T @ pull) @ (1 / (t - values[:, None])))
    return float(bounds.min()), vectors[:, -MORE_RANK:]


def _response(problem: Problem, factor: np.ndarray) -> np.ndarray:
    """Ψ′MV over the free nodes."""
    return problem.whitened.map(_block_response, problem.free_weights, factor).total()


def _plus(matrix: np.ndarray, first_columns: np.ndarray) -> np.ndarray:
    return matrix + np.pad(first_columns, ((0, 0), (0, matrix.shape[1] - first_columns.shape[1])))


def _lengths(fitted: np.ndarray) -> np.ndarray:
    return np.maximum(np.sqrt(squared_norms(fitted)), SHORTEST)


def _block_response(rows: np.ndarray, weights: np.ndarray, factor: np.ndarray) -> np.ndarray:
    fitted = rows @ factor
    fitted *= (weights / _lengths(fitted))[:, None]
    return rows.T @ fitted


def _dual_sums(rows: np.ndarray, weights: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """S, bordered by zeros, with Σ mᵢaᵢ in the corner."""
    lengths = _lengths(rows @ factor)
    sums = np.pad(gram_of(rows, weights / lengths), (0, 1))
    sums[-1, -1] = weights @ lengths
    return sums
