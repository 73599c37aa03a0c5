"""The convex program of TED: min f(β) + γ Σβ over β ≥ 0, with f(β) = tr (I + Φ′BΦ)⁻¹G.

With G = HH′, Z = (I + Φ′BΦ)⁻¹H and sⱼ = |Z′φⱼ|², the gradient is γ - sⱼ. For any a ≤ √(γ / max s),
2a⟨Z, H⟩ - a²|Z|² is a lower bound. Given a budget Σβ instead of γ, γ is that budget's multiplier.

A pass over the pool gives the gap and a reserve of the rows with the largest s. The program is
solved on that reserve, in turn through a small working set.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from dal.blocks import strips
from dal.design.posterior import Posterior, highest
from dal.errors import ConvergenceError
from dal.graph import squared_norms
from dal.solvers import inverse_factor

RESERVE_ROWS, NEW_ROWS = 12_288, 512
MOST_PASSES, MOST_SETS, MOST_STEPS = 30, 50, 200


@dataclass(frozen=True, eq=False)
class Relaxation:
    """A solution: the rows with β > 0, their β, and the certificate."""

    support: np.ndarray
    weights: np.ndarray
    sparsity: float
    objective: float
    bound: float

    @property
    def gap(self) -> float:
        """The duality gap over the objective."""
        return max(0, self.objective - self.bound) / self.objective if self.objective else 0.0


@dataclass(frozen=True, eq=False)
class _Point:
    weights: np.ndarray
    z: np.ndarray
    sparsity: float
    variance: float  # f(β)
    initial: float  # f(0)

    @property
    def objective(self) -> float:
        return self.variance + self.sparsity * float(self.weights.sum())

    def bound(self, scores: np.ndarray) -> float:
        a = float(np.sqrt(self.sparsity / most)) if (most := scores.max()) > self.sparsity else 1
        return 2 * a * self.variance - a**2 * float(np.vdot(self.z, self.z))

    def within(self, tol: float, scores: np.ndarray) -> bool:
        """The gap must also be small beside what can be gained, or any β would do."""
        bound = self.bound(scores)
        room = tol * min(self.objective, self.initial - bound) + 1e-9 * self.initial
        return self.objective - bound <= room


@dataclass(frozen=True, eq=False)
class Program:
    """γ is `sparsity`, if that is given; otherwise Σβ = `budget`."""

    posterior: Posterior
    budget: float
    sparsity: float | None
    tol: float

    def solve(self, eligible: np.ndarray, draws: np.ndarray) -> Relaxation:
        posterior, reserve = self.posterior, highest(draws, eligible, RESERVE_ROWS)
        weights = np.zeros(len(reserve))
        for _ in range(MOST_PASSES):
            rows = posterior.take(reserve)
            point = self._on_reserve(rows, weights, draws[reserve])
            support, kept = reserve[point.weights > 0], point.weights[point.weights > 0]
            scores = posterior.features.map(_scores, posterior.basis @ point.z).gather() * eligible
            solved = Relaxation(support, kept, point.sparsity, point.objective, point.bound(scores))
            if point.within(self.tol, scores):
                return solved
            # The highest scores come in crowds of like rows, so a draw thins them.
            priority = np.where(scores > point.sparsity, scores - point.sparsity, 0) / draws
            likely = [highest(by, eligible, RESERVE_ROWS // 2) for by in (priority, scores)]
            reserve = np.unique(np.concatenate([support, *likely]))
            weights = np.zeros(len(reserve))
            weights[np.searchsorted(reserve, support)] = kept
        raise ConvergenceError(
            f"the convex design stopped at a duality gap of {solved.gap:.1e}; raise tol"
        )

    def _on_reserve(self, rows: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> _Point:
        basis, weights = self.posterior.basis, weights.copy()
        point = self._at(rows[weights > 0] @ basis, weights[weights > 0])
        for _ in range(MOST_SETS):
            scores = _scores(rows, basis @ point.z)
            if (weights.any() or self.sparsity) and point.within(self.tol / 2, scores):
                break
            excess = np.maximum(scores - point.sparsity, 0)
            priority = np.where(excess > 0, excess / draws, scores - point.sparsity)
            working = np.union1d(np.flatnonzero(weights), highest(priority, weights == 0, NEW_ROWS))
            working = np.union1d(working, [scores.argmax()])
            # While much is left outside the working set, an exact answer inside it is wasted.
            gap = (point.objective - point.bound(scores)) / max(point.objective, 1e-300)
            point = self._descend(rows[working] @ basis, weights[working], gap)
            weights[working] = point.weights
        return replace(point, weights=weights)

    def _descend(self, rows: np.ndarray, weights: np.ndarray, gap: float) -> _Point:
        """L-BFGS-B. Under a budget, β is the variables scaled to add up to it."""
        if not weights.any():
            weights = np.full(len(rows), self.budget / len(rows))
        unit, tol = weights[weights > 0].mean(), max(self.tol / 3, min(gap / 5, 0.1))
        point = self._at(rows, weights)
        scale, scores = point.sparsity * unit or 1.0, np.zeros(0)

        def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal point, scores
            factor = unit if self.sparsity else self.budget / max(x.sum(), 1e-300)
            point = self._at(rows, factor * x)
            scores = _scores(rows, point.z)
            slope = (point.sparsity - scores) * factor
            return (point.objective if self.sparsity else point.variance) / scale, slope / scale

        def stop_when_close(intermediate_result: OptimizeResult) -> None:
            if point.within(tol, scores):
                raise StopIteration

        options = {"maxiter": MOST_STEPS, "ftol": 0, "gtol": 0}
        search = {"method": "L-BFGS-B", "bounds": [(0, None)] * len(rows), "options": options}
        minimize(loss, weights / unit, jac=True, callback=stop_when_close, **search)
        return point

    def _at(self, rows: np.ndarray, weights: np.ndarray) -> _Point:
        roots, used = np.sqrt(self.posterior.spectrum), weights > 0
        scaled = rows[used] * np.sqrt(weights[used])[:, None]
        root = inverse_factor(scaled.T @ scaled + np.eye(len(roots)))
        z = root.T @ root * roots
        variance = float(z.diagonal() @ roots)
        # Σβs = ⟨Z, H⟩ - |Z|², and at the optimum every s in the support equals the multiplier.
        multiplier = max(0.0, variance - float(np.vdot(z, z))) / self.budget
        return _Point(weights, z, self.sparsity or multiplier, variance, self.posterior.variance)


def _scores(features: np.ndarray, z: np.ndarray) -> np.ndarray:
    z = z.astype(features.dtype, order="C")
    return np.concatenate([squared_norms(features[strip] @ z) for strip in strips(*features.shape)])
