"""The hinge and logistic losses on a kernel matrix that fits in memory, a column at a time.

With G = K / (2 ridge), the scores are f = Gα + b, where α is minus the slope of the loss.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from dal.blocks import Blocks
from dal.errors import ConvergenceError
from dal.graph import squared_norms
from dal.learn.tikhonov.losses import HINGE, LOGISTIC, Loss, Targets
from dal.learn.tikhonov.spectrum import centred
from dal.solvers import inverse_factor

# One more Newton step follows the test of convergence, and squares what is left.
MOST_TASKS, MOST_STEPS, TOL = 8, 200, 1e-5
# A row on the SVM's margin is held there, as if by this curvature in units of 1 / G.
RIGID = 1e7


class Dual(NamedTuple):
    alpha: np.ndarray
    bias: float
    curvature: np.ndarray


def solve_margins(loss: Loss, kernel: np.ndarray, targets: Targets, ridge: float) -> np.ndarray:
    """For each column, the weights of the kernel's columns, and then the bias."""
    # Tasks share out the classes, as each must be sent the kernel.
    count = len(targets.columns)
    shares = np.array_split(np.arange(count), min(count, MOST_TASKS))
    tasks = Blocks.of([targets.only(share) for share in shares], [len(s) for s in shares])
    solved = tasks.map(_solve_share, Blocks.of([centred(kernel)], [1]), loss, ridge).gather().T
    weights = solved[:-1] - solved[:-1].mean(axis=0)
    return np.vstack([weights, solved[-1] - kernel.mean(axis=0) @ weights])


def solve_dual(
    loss: Loss, prior: np.ndarray, signs: np.ndarray, start: Dual | None = None, tol: float = TOL
) -> Dual:
    """`prior` is G."""
    return _hinge(prior, signs) if loss == HINGE else _logistic(prior, signs, start, tol)


def left_out_scores(prior: np.ndarray, dual: Dual) -> np.ndarray:
    """Each row's score without its own label, after one Newton step from the whole fit.

    That is fᵢ - αᵢ vᵢ, with vᵢ the variance of fᵢ given the other rows, if the loss were the
    parabola that it is at f. For the hinge it is exact while no other row meets or leaves the
    margin.
    """
    scores, active = prior @ dual.alpha + dual.bias, np.flatnonzero(dual.curvature > 0)
    prior = prior + 100 * (1 + prior.diagonal().mean())  # a free bias is one of large variance
    roots = np.sqrt(dual.curvature[active])
    inverse = inverse_factor(_system(prior[np.ix_(active, active)], roots))
    kept, variances = np.ones(len(prior)), np.zeros(len(prior))
    kept[active] = squared_norms(inverse.T)  # 1 - curvature · variance in the whole fit
    variances[active] = (1 - kept[active]) / roots**2
    # Rows that are far on the wrong side have too little curvature for that.
    flat = np.flatnonzero((kept > 1 - 1e-6) & (np.abs(dual.alpha) > 0.5))
    explained = inverse @ (roots[:, None] * prior[np.ix_(active, flat)])
    variances[flat] = prior.diagonal()[flat] - squared_norms(explained.T)
    return scores - dual.alpha * variances / kept


def _solve_share(targets: Targets, kernel: np.ndarray, loss: Loss, ridge: float) -> np.ndarray:
    prior = kernel / (2 * ridge)
    duals = (solve_dual(loss, prior, signs) for signs in targets.dense().T)
    return np.array([np.append(dual.alpha / (2 * ridge), dual.bias) for dual in duals])


def _hinge(prior: np.ndarray, signs: np.ndarray) -> Dual:
    from sklearn.svm import SVC

    svm = SVC(C=1, kernel="precomputed", tol=1e-4, max_iter=50_000_000).fit(prior, signs)
    if svm.n_iter_.max() >= svm.max_iter:
        raise ConvergenceError("the SVM did not converge; a stronger penalty makes it easier")
    alpha = np.zeros(len(signs))
    alpha[svm.support_] = svm.dual_coef_[0]
    on_margin = (alpha != 0) & (np.abs(alpha) < 1)
    return Dual(alpha, svm.intercept_[0], on_margin * (RIGID / (1 + prior.diagonal().mean())))


def _logistic(prior: np.ndarray, signs: np.ndarray, start: Dual | None, tol: float) -> Dual:
    """Newton's method, which keeps Σα = 0."""

    def objective(alpha: np.ndarray, bias: float) -> float:
        own = prior @ alpha
        return LOGISTIC.value(own + bias, signs).sum() + alpha @ own / 2

    alpha, bias = start[:2] if start else (np.zeros(len(signs)), np.arctanh(signs.mean()) * 2)
    for _ in range(MOST_STEPS):
        slope, curvature = LOGISTIC.derivatives(prior @ alpha + bias, signs)
        roots = np.sqrt(curvature)
        factor = cho_factor(_system(prior, roots), lower=True, overwrite_a=True, check_finite=False)
        # The step d, with a step e of the bias, has d + curvature (G d + e) = -(α + slope).
        pull = -(alpha + slope)
        free = cho_solve(factor, np.c_[roots * (prior @ pull), roots], check_finite=False)
        step, per_bias = pull - roots * free[:, 0], roots * free[:, 1]
        shift = step.sum() / per_bias.sum()
        step -= shift * per_bias
        before, length = objective(alpha, bias), 1.0
        if pull @ (prior @ step + shift) <= tol * before:
            return Dual(alpha + step, bias + shift, curvature)
        while objective(alpha + length * step, bias + length * shift) > before:
            length /= 2
        alpha, bias = alpha + length * step, bias + length * shift
    raise ConvergenceError("logistic regression did not converge; a larger ridge makes it easier")


def _system(prior: np.ndarray, roots: np.ndarray) -> np.ndarray:
    system = roots[:, None] * prior
    system *= roots
    system[np.diag_indices(len(roots))] += 1
    return system.T  # in Fortran's order, which LAPACK need not copy
