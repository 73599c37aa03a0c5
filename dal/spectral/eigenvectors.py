"""The cut relaxed to an eigenproblem: of the codes' lengths, only Σ mᵢ|yᵢ|² is kept.

The labelled nodes are merged: their values are one linear function of their codes, which for two
segments is one signed variable. For k segments the k - 1 best vectors are rounded by k-means on
the directions of their rows.
"""

import numpy as np

from dal.graph import squared_norms
from dal.graph.clusters import closest
from dal.spectral.kmeans import best_centres
from dal.spectral.moments import LEAST_VARIANCE, leading_eigenpairs
from dal.spectral.problem import Problem

# Beside the constant vector, a large segment's rows, which lie near zero, keep one direction.
CONSTANT_WEIGHT = 1.5


def cut_by_eigenvectors(
    problem: Problem, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's segment, and its row of the M-orthonormal eigenvectors."""
    axes, by_class = _axes(problem)
    vectors, pinned = problem.whitened.map(np.matmul, axes).gather(), problem.pins >= 0
    vectors[pinned] = by_class[problem.pins[pinned]]
    nodes, sample = problem.sample()
    constant = np.full(len(vectors), CONSTANT_WEIGHT / np.sqrt(problem.weights.sum()))
    points = directions(np.column_stack([vectors, constant]))
    centres = best_centres(points[nodes], sample.weights, sample.pins, problem.n_segments, rng)
    return np.where(pinned, problem.pins, closest(points, centres)), vectors


def disagreements(problem: Problem) -> int:
    """How many labelled nodes would lie nearest another class, were they free."""
    (axes, by_class), nodes = _axes(problem), np.flatnonzero(problem.pins >= 0)
    own = directions(problem.whitened.take(nodes) @ axes)
    return int(np.count_nonzero(closest(own, directions(by_class)) != problem.pins[nodes]))


def directions(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.sqrt(squared_norms(rows)), 1e-300)[:, None]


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


def gram_of(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = rows * np.sqrt(weights)[:, None]
    return weighted.T @ weighted
