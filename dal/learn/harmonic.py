"""The harmonic function, f_U = -L_UU⁻¹ L_UL Y_L, and the variances of the field around it."""

import numpy as np
from scipy import sparse

from dal.blocks import Blocks, uniform
from dal.graph import Space
from dal.graph.coarsening import MOST_GROUPS
from dal.learn.propagation import MAX_STEPS, Field
from dal.learn.scores import Guesses, Labelled, Scores, guess_in_groups
from dal.progress import stage

# Scores are then right to about a fiftieth of these. A small pool can afford every digit.
TOL, TOL_IF_SMALL, SMALL = 1e-3, 1e-6, 20_000
# A class whose scores average less than this is not scaled up further: they are mostly error.
LEAST_MASS = 1e-5
DRAWS, DRAWS_AT_ONCE = 48, 16


def tolerance(space: Space, tol: float | None = None) -> float:
    return tol or (TOL_IF_SMALL if space.layout.n_nodes <= SMALL else TOL)


def unreached(space: Space, labelled: Labelled) -> np.ndarray:
    """Whether a node's component has no label."""
    return ~np.isin(space.components, space.components[labelled.nodes])


def fit_harmonic(space: Space, labelled: Labelled) -> Guesses:
    with stage("Propagating labels", passes=80):
        scores = harmonic_scores(space, labelled, clamped_field(space, labelled))
        return guess_in_groups(scores, space.layout.n_nodes, labelled.n_classes)


def clamped_field(space: Space, labelled: Labelled) -> Field:
    """Nodes that no label reaches are held too, at zero."""
    return Field(space.graph, labelled.mask(space.layout.n_nodes) | unreached(space, labelled))


def harmonic_scores(
    space: Space,
    labelled: Labelled,
    field: Field,
    class_mass: bool = True,
    tol: float | None = None,
    max_steps: int = MAX_STEPS,
) -> Scores:
    """With `class_mass`, class c is scaled by (its labels + 1) / (its total on the other rows)."""
    labels, counts = labelled.by_block(field.free), field.free.split(space.layout.counts)
    wanted = np.bincount(labelled.classes, minlength=labelled.n_classes) + 1

    def scores(columns: slice) -> Blocks:
        prior = field.free.map(_one_hot, labels, columns)
        values = field.mean(prior, tolerance(space, tol), max_steps).values
        if not class_mass:
            return values
        values = values.persist()
        mass = values.map(_mass, field.free, counts).total()
        factors = wanted[columns] / np.maximum(mass, LEAST_MASS * len(space.layout.node_of_row))
        return values.map(np.multiply, factors.astype(np.float32))

    return scores


def field_variances(space: Space, labelled: Labelled, field: Field) -> np.ndarray:
    """The diagonal of L_UU⁻¹: zero at a label, and infinite where no label reaches.

    It is exact on a small pool. On a large one, the variance given the neighbours is exact, and
    that of the neighbours' mean is estimated from draws of the field.
    """
    small = space.layout.n_nodes <= MOST_GROUPS
    variances = field.covariance().variances() if small else _drawn_variances(field)
    return np.where(unreached(space, labelled), np.inf, variances)


def _drawn_variances(field: Field) -> np.ndarray:
    graph, starts = field.graph, field.free.each(field.free.starts[:-1])
    variances = field.free.gather() / graph.degrees.gather()[:, 0]
    for seed in range(DRAWS // DRAWS_AT_ONCE):
        draws = field.solve(graph.matrix.map(_noise, graph.outside, starts, seed), TOL).values
        squares = graph.product(draws.persist(), _squared_means, graph.degrees, field.free)
        variances = variances + squares.gather() / DRAWS
    return variances


def _one_hot(free: np.ndarray, labels: Labelled, columns: slice) -> np.ndarray:
    return labels.clamp(np.zeros((len(free), columns.stop - columns.start), np.float32), columns)


def _mass(values: np.ndarray, free: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return (free * counts).astype(np.float64) @ values


def _noise(matrix: sparse.csr_array, outside: np.ndarray, start: int, seed: int) -> np.ndarray:
    """Columns of covariance L: each edge adds ±√weight at one end and takes it from the other."""
    own = np.arange(start, start + matrix.shape[0])
    here, there = np.repeat(own, np.diff(matrix.indptr)), np.append(own, outside)[matrix.indices]
    draws = uniform(seed, "field", np.minimum(here, there) << 32 | np.maximum(here, there))
    bits = np.unpackbits((draws * 2**DRAWS_AT_ONCE).astype(np.uint16).view(np.uint8))
    roots = np.sqrt(matrix.data) * np.sign(here - there).astype(np.float32)
    ends = sparse.csr_array((roots, np.arange(matrix.nnz), matrix.indptr))
    return ends @ (bits.reshape(-1, DRAWS_AT_ONCE) * np.float32(2) - 1)


def _squared_means(summed: np.ndarray, degrees: np.ndarray, free: np.ndarray) -> np.ndarray:
    return ((summed.astype(np.float64) / degrees) ** 2).sum(axis=1) * free
