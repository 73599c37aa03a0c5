"""Harmonic solves on the graph: (L + τD) F = τD F₀, with some rows held at F₀."""

from dataclasses import replace

import numpy as np

from dal.blocks import Blocks
from dal.graph import Graph
from dal.solvers import Solution, conjugate_gradients


def propagate(
    graph: Graph, prior: Blocks, held: np.ndarray, tau: float, tol: float, max_steps: int = 1000
) -> Solution:
    """F, for the prior F₀ and a mask of the held nodes. With τ = 0 it is the harmonic function.

    On the free rows, E = F - F₀ solves ((1 + τ) D - W) E = -L F₀. That system is scaled by
    D^(-1/2) on both sides, and a scale of zero takes the held rows out of it.
    """
    prior = prior.persist()
    scale = graph.degrees.map(_scale, prior.split(held)).persist()

    def product(values: Blocks) -> Blocks:
        return graph.product(values.map(np.multiply, scale), _scaled_system, values, scale, tau)

    rhs = graph.product(prior, _scaled_imbalance, prior, graph.degrees, scale)
    solution = conjugate_gradients(product, rhs, tol=tol, max_steps=max_steps)
    return replace(solution, last_iterate=solution.last_iterate.map(_unscale, scale, prior))


def _scale(degrees: np.ndarray, held: np.ndarray) -> np.ndarray:
    return ~held[:, None] / np.sqrt(degrees)


def _scaled_system(
    summed: np.ndarray, values: np.ndarray, scale: np.ndarray, tau: float
) -> np.ndarray:
    summed *= scale
    return np.subtract((1 + tau) * values, summed, out=summed)


def _scaled_imbalance(
    summed: np.ndarray, prior: np.ndarray, degrees: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    return (summed - degrees * prior) * scale


def _unscale(change: np.ndarray, scale: np.ndarray, prior: np.ndarray) -> np.ndarray:
    return prior + scale * change
