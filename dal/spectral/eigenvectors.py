"""The cut relaxed to an eigenproblem: of the codes' lengths, only Σ mᵢ|yᵢ|² is kept.

The labelled nodes are merged: their values are one linear function of their codes, which for two
segments is one signed variable. For k segments the k - 1 best vectors are rounded by k-means on
the directions of their rows.

That favours even sizes, and so do merged labels, whose codes are all of one length. So the pool's
own vectors are rounded too, as they are, and that cut is taken if it is the cheaper one.
"""

import numpy as np

from dal.blocks import Blocks
from dal.graph import squared_norms
from dal.graph.clusters import closest
from dal.spectral.basis import Basis
from dal.spectral.kmeans import best_centres
from dal.spectral.moments import LEAST_VARIANCE, gram_of, leading_eigenpairs
from dal.spectral.problem import Problem

# Beside the constant vector, a large segment's rows, which lie near zero, keep one direction.
CONSTANT_WEIGHT = 1.5
RESTARTS, OWN_RESTARTS = 7, 3
# If more of a class's labels lie in other segments, the pool's own gaps are not the ones meant.
MOST_ASTRAY = 0.25


def cut_by_eigenvectors(
    problem: Problem, basis: Basis, rng: np.random.Generator
) -> tuple[np.ndarray, Blocks]:
    """Each node's segment, and its row of the M-orthonormal eigenvectors."""
    k, pins, pinned = problem.n_segments, problem.pins, problem.pins >= 0
    nodes, sample = problem.sample()

    def rounded(points: Blocks, weights: np.ndarray, restarts: int) -> np.ndarray:
        centres = best_centres(points.take(nodes), weights, sample.pins, k, restarts, rng)
        return points.map(closest, centres).gather()

    vectors = problem.whitened.map(_values, problem.whitened.split(pins), *_axes(problem))
    constant = CONSTANT_WEIGHT / np.sqrt(problem.weights.sum())
    found = rounded(vectors.map(_directions_beside, constant), sample.weights, RESTARTS)
    leading = np.eye(len(basis.spectrum))[:, : k - 1] / np.sqrt(basis.spectrum[:, None])
    own = rounded(basis.features.map(np.matmul, leading), sample.masses, OWN_RESTARTS)
    astray = np.bincount(pins[pinned], own[pinned] != pins[pinned]) / np.bincount(pins[pinned])
    found, own = np.where(pinned, pins, found), np.where(pinned, pins, own)
    if astray.max(initial=0) > MOST_ASTRAY:
        return found, vectors
    return min(found, own, key=lambda cut: basis.price(cut, k)), vectors


def disagreements(problem: Problem) -> int:
    """How many labelled nodes would lie nearest another class, were they free."""
    (axes, by_class), nodes = _axes(problem), np.flatnonzero(problem.pins >= 0)
    own = directions(problem.whitened.take(nodes) @ axes)
    return int(np.count_nonzero(closest(own, directions(by_class)) != problem.pins[nodes]))


def directions(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.sqrt(squared_norms(rows)), 1e-300)[:, None]


def _values(
    rows: np.ndarray, pins: np.ndarray, axes: np.ndarray, by_class: np.ndarray
) -> np.ndarray:
    values = rows @ axes
    values[pins >= 0] = by_class[pins[pins >= 0]]
    return values


def _directions_beside(vectors: np.ndarray, constant: float) -> np.ndarray:
    return directions(np.column_stack([vectors, np.full(len(vectors), constant)]))


def _axes(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that takes a free node's ψ to its values, and the values of each class."""
    codes, pinned = problem.codes, problem.pins >= 0
    class_masses = np.bincount(problem.pins[pinned], problem.weights[pinned], len(codes))
    merged_mass = codes.T @ (class_masses[:, None] * codes)
    merged = codes @ np.linalg.pinv(merged_mass, 1e-12) @ codes.T @ problem.class_sums
    gram = (
        problem.class_sums.T @ merged + problem.whitened.map(gram_of, problem.free_weights).total()
    )
    values, axes = leading_eigenpairs(gram, problem.n_segments - 1, LEAST_VARIANCE * np.trace(gram))
    axes = axes / np.sqrt(values)
    return axes, merged @ axes
