"""Alternating TED (Yu, Bi and Tresp, 2006), which drops candidates until the batch is left.

With the eigenpairs (πᵢ, qᵢ) of K, it lowers Σᵢ |√πᵢ qᵢ - KBαᵢ|² + μπᵢ |Bαᵢ|² + γ Σβ, in turn over
the α and over β ≥ 0. That has no minimiser, so the steps are capped and nothing is certified.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize

from dal.design.kernel_design import KernelDesign
from dal.design.sequential import Selection

CANDIDATES, MOST_PER_RUN = 1024, 256
MOST_STEPS = 20
MOST_DROPPED = 0.25  # of the candidates, in one step


@dataclass(frozen=True)
class AlternatingTED(KernelDesign):
    """Starts from candidates drawn from the whole pool by their gain."""

    def _fill(self, selection: Selection, unit: float) -> None:
        while n := min(selection.wanted, MOST_PER_RUN):
            posterior = selection.posterior
            drawn = selection.drawn(posterior.gains() + 1e-30, CANDIDATES)
            # With a few to spare, near-copies among them seldom call for another run.
            spare = n + n // 8
            kept = survivors(
                posterior.coordinates(drawn), posterior.spectrum, posterior.noise, spare
            )
            selection.add_from(drawn[kept], n, "kept by the alternating design")


def survivors(rows: np.ndarray, spectrum: np.ndarray, noise: float, n: int) -> np.ndarray:
    """At least n of the rows, which are features in the eigenbasis of the targets."""
    kept, pressure = np.arange(len(rows)), 0.5
    spectrum = np.maximum(spectrum / (spectrum.max() or 1), 1e-12)
    for _ in range(MOST_STEPS):
        if len(kept) <= n:
            break
        hessian = beta_system(rows[kept], spectrum, noise)
        factors = _beta_step(hessian, pressure * float(np.median(hessian.sum(axis=1))))
        count = max(n, int(np.count_nonzero(factors)), int((1 - MOST_DROPPED) * len(kept)))
        pressure *= 2 if count > (1 - MOST_DROPPED / 2) * len(kept) else 1
        kept = kept[np.sort(np.lexsort((-hessian.sum(axis=1), -factors))[:count])]
    return kept


def beta_system(rows: np.ndarray, spectrum: np.ndarray, noise: float) -> np.ndarray:
    """After the α step, scaling β by u costs (u - 1)′ A (u - 1) more, before the penalty: A."""
    roots = np.sqrt(spectrum)
    columns = rows * roots  # K's columns, in the basis of its eigenvectors
    hessian, wide = columns @ columns.T, len(rows) < len(spectrum)
    # The smaller of the two Gram matrices gives the singular vectors.
    squares, axes = np.linalg.eigh(hessian if wide else columns.T @ columns)
    left, right = (axes, axes.T @ columns) if wide else (columns @ axes, axes.T)
    shrunk = right * roots / (np.maximum(squares, 0)[:, None] + noise * spectrum)
    coefficients = left @ shrunk  # column i is Bαᵢ
    hessian *= coefficients @ coefficients.T
    hessian[np.diag_indices(len(rows))] += noise * coefficients**2 @ spectrum
    return hessian


def _beta_step(hessian: np.ndarray, sparsity: float) -> np.ndarray:
    hessian = hessian / (sparsity if sparsity > 0 else 1)

    def loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
        pull = hessian @ (factors - 1)
        return (factors - 1) @ pull + factors.sum(), 2 * pull + 1

    search = {"method": "L-BFGS-B", "bounds": Bounds(0, np.inf), "options": {"maxiter": 40}}
    return minimize(loss, np.ones(len(hessian)), jac=True, **search).x
