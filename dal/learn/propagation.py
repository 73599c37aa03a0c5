"""Solves on the graph with A = L + τD, in which some nodes are held and the others are free."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dal.blocks import Blocks, a_task_each, column_shares, current_client, in_one_task, persisted
from dal.graph import Graph
from dal.graph.coarsening import coarsen
from dal.graph.products import laplacian_product
from dal.solvers import Level, Preconditioner, Solution, conjugate_gradients

MAX_STEPS = 5000
# From this τ a solve takes so few steps that grouping the nodes would not pay.
QUICK_TAU = 0.01
# A graph of this many takes 200 MB. Each worker then solves some columns with a copy of its own,
# since a step that all take together costs a cluster three times its arithmetic.
WHOLE_ENTRIES = 25_000_000


class GroupedInverse(NamedTuple):
    """A⁻¹ ≈ shared[groups][:, groups] + diag(own). It is exact if each group is one node."""

    groups: np.ndarray
    own: np.ndarray
    shared: np.ndarray

    def variances(self) -> np.ndarray:
        return self.shared.diagonal()[self.groups] + self.own


class Field:
    """A Gaussian random field: its precision is A on the free nodes, and its mean is harmonic.

    `tau` is a number, or one for each node. Where it is zero, each component needs a held node.
    """

    def __init__(self, graph: Graph, held: np.ndarray, tau: float | np.ndarray = 0.0) -> None:
        self.graph, self.free = graph, graph.degrees.split(~held)
        taus = self.free.split(tau) if isinstance(tau, np.ndarray) else tau
        self.free, self._leak = persisted(self.free, graph.degrees.map(_leak, taus))
        weights = graph.degrees.map(_inverse_diagonal, self._leak, self.free)
        self._is_slow = isinstance(tau, np.ndarray) or tau < QUICK_TAU
        if self._is_slow:
            groups, inverse = coarsen(graph, self.free, self._leak)
            self.preconditioner = Preconditioner(weights.map(Level, groups).persist(), inverse)
        else:
            self.preconditioner = Preconditioner.diagonal(weights)

    def solve(self, rhs: Blocks, tol: float, max_steps: int = MAX_STEPS) -> Solution:
        """A⁻¹ rhs, in float32. It is zero on the held nodes, where `rhs` is ignored."""
        rhs = rhs.resized(self.free.sizes).map(_on_free, self.free)
        solve = partial(
            conjugate_gradients,
            partial(self._product, leak=self._leak),
            tol=tol,
            max_steps=max_steps,
            preconditioner=self.preconditioner,
        )
        if not (current_client() and self._is_slow and self.graph.n_entries <= WHOLE_ENTRIES):
            return solve(rhs)
        shares = column_shares(rhs.n_rows, _width(rhs))
        works = [partial(solve, rhs.map(_columns, share)) for share in shares]
        return Solution.side_by_side(a_task_each(works))

    def mean(self, prior: Blocks, tol: float, max_steps: int = MAX_STEPS) -> Solution:
        """F with A F = τD F₀ on the free nodes and F = F₀ on the held: F₀ - A⁻¹ L F₀."""
        prior = prior.resized(self.free.sizes).persist()
        solution = self.solve(self._product(prior, self._leak.map(np.zeros_like)), tol, max_steps)
        return replace(solution, last_iterate=prior.map(np.subtract, solution.last_iterate))

    def covariance(self) -> "GroupedInverse":
        """Of a field whose nodes are grouped, which is one with a small τ or one for each node."""
        levels, inverse = self.preconditioner.levels, self.preconditioner.coarse_inverse
        alone, groups = levels.field(0).gather(), levels.field(1).gather()
        volumes = np.bincount(groups, 1 / np.where(alone > 0, alone, np.inf).astype(np.float64))
        own = np.maximum(alone - 1 / np.maximum(volumes, 1e-30)[groups], 0)
        return GroupedInverse(groups, own, inverse.gather())

    def _product(self, values: Blocks, leak: Blocks) -> Blocks:
        outside = self.graph.fetch(values)
        return self.graph.matrix.map(laplacian_product, values, outside, leak, self.free)


def propagate(
    graph: Graph, prior: Blocks, held: np.ndarray, tau: float, tol: float, max_steps: int = 1000
) -> Solution:
    """The mean of the field, for the prior F₀ and a mask of the nodes that are held at it."""

    def mean() -> Solution:
        return Field(graph, held, tau).mean(prior, tol, max_steps)

    return in_one_task(len(held), mean, partial(_width, prior))


def _width(values: Blocks) -> int:
    return values[:1].map(np.shape).compute()[0][1]


def _columns(values: np.ndarray, share: slice) -> np.ndarray:
    return values[:, share].copy()


def _leak(degrees: np.ndarray, tau: float | np.ndarray) -> np.ndarray:
    return (tau * degrees[:, 0]).astype(np.float32)


def _inverse_diagonal(degrees: np.ndarray, leak: np.ndarray, free: np.ndarray) -> np.ndarray:
    return free / np.maximum(degrees[:, 0] + leak, np.float32(1e-30))


def _on_free(rhs: np.ndarray, free: np.ndarray) -> np.ndarray:
    return np.multiply(rhs, free[:, None], dtype=np.float32)
