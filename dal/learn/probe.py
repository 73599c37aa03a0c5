"""Multinomial logistic regression on the labelled rows."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from dal.errors import ConvergenceError
from dal.graph import squared_norms

MAX_STEPS = 2000


@dataclass(frozen=True, eq=False)
class Probe:
    weights: np.ndarray
    bias: np.ndarray
    radius: float

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        return softmax(rows @ self.weights * _shrinkage(rows, self.radius) + self.bias, axis=1)


def fit_probe(rows: np.ndarray, one_hot: np.ndarray, strength: float) -> Probe:
    """Minimise Σ log-loss + |weights|² / (2 strength); strength is scikit-learn's C."""
    radius = 10 * max(1.0, float(np.sqrt(np.median(squared_norms(rows)))))
    design = np.hstack([rows * _shrinkage(rows, radius), np.ones((len(rows), 1))])
    penalty = np.append(np.full(rows.shape[1], 1 / strength), 0)[:, None]
    # Whitening by a bound on the curvature saves most of the steps.
    curvature = 0.1 * design.T @ design + np.eye(design.shape[1]) / strength
    whiten = np.linalg.inv(np.linalg.cholesky(curvature)).T

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = whiten @ flat.reshape(-1, one_hot.shape[1])
        logs = log_softmax(design @ weights, axis=1)
        slope = design.T @ (np.exp(logs) - one_hot) + penalty * weights
        return (penalty * weights**2).sum() / 2 - (one_hot * logs).sum(), (whiten.T @ slope).ravel()

    start = np.zeros(design.shape[1] * one_hot.shape[1])
    options = {"maxiter": MAX_STEPS, "ftol": 1e-6}
    result = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    if not result.success:
        raise ConvergenceError(f"logistic regression did not converge: {result.message}")
    weights = (whiten @ result.x.reshape(-1, one_hot.shape[1])).astype(np.float32)
    return Probe(weights[:-1], weights[-1], radius)


def _shrinkage(rows: np.ndarray, radius: float) -> np.ndarray:
    """Pulls wild rows in to the radius, so that one of them cannot tilt the fit."""
    return radius / np.maximum(np.sqrt(squared_norms(rows)), radius)[:, None]
