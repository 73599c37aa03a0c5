"""Multinomial logistic regression on the labelled rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from dal.errors import ConvergenceError
from dal.graph import squared_norms

MAX_STEPS = 2000
# A row bends a class's loss by about this much, and far less if there are many classes.
CURVATURE, MANY_CLASSES = 0.1, 32


@dataclass(frozen=True, eq=False)
class Probe:
    weights: np.ndarray
    bias: np.ndarray
    radius: float

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        return softmax(rows @ self.weights * _shrinkage(rows, self.radius) + self.bias, axis=1)

    def through(self, basis: np.ndarray) -> "Probe":
        """For whole rows, if this was fitted to `rows @ basis`."""
        return replace(self, weights=basis @ self.weights)


def fit_probe(rows: np.ndarray, one_hot: np.ndarray, strength: float) -> Probe:
    """Minimise Σ log-loss + |weights|² / (2 strength); strength is scikit-learn's C."""
    radius = 10 * max(1.0, float(np.sqrt(np.median(squared_norms(rows)))))
    rows = rows * _shrinkage(rows, radius).astype(np.float64)
    centre = rows.mean(axis=0)
    # Whitening by a bound on the curvature saves most of the steps, and keeps the penalty diagonal.
    spreads, axes = np.linalg.eigh((rows - centre).T @ (rows - centre))
    curvature = CURVATURE * min(1, MANY_CLASSES / one_hot.shape[1]) ** 2
    scales = (curvature * np.maximum(spreads, 0) + 1 / strength) ** -0.5
    whiten, unit = axes * scales, (curvature * len(rows)) ** -0.5
    design = np.hstack([(rows - centre) @ whiten, np.full((len(rows), 1), unit)])
    fitted = _minimise(design, one_hot, np.append(scales**2 / strength, 0)[:, None])
    weights = whiten @ fitted[:-1]
    bias = unit * fitted[-1] - centre @ weights
    return Probe(weights.astype(np.float32), bias.astype(np.float32), radius)


def _minimise(design: np.ndarray, one_hot: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    given = np.arange(len(design)), one_hot.argmax(axis=1)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(len(penalty), -1)
        logits = design @ weights
        logits -= logits.max(axis=1, keepdims=True)
        own, chances = logits[given], np.exp(logits, out=logits)
        totals, pull = chances.sum(axis=1), penalty * weights
        chances[given] -= totals
        slope = (design / totals[:, None]).T @ chances + pull
        return np.vdot(pull, weights) / 2 + (np.log(totals) - own).sum(), slope.ravel()

    start = np.zeros(len(penalty) * one_hot.shape[1])
    options = {"maxiter": MAX_STEPS, "ftol": 1e-6}
    result = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    if not result.success:
        raise ConvergenceError(f"logistic regression did not converge: {result.message}")
    return result.x.reshape(len(penalty), -1)


def _shrinkage(rows: np.ndarray, radius: float) -> np.ndarray:
    """Pulls wild rows in to the radius, so that one of them cannot tilt the fit."""
    return radius / np.maximum(np.sqrt(squared_norms(rows)), radius)[:, None]
