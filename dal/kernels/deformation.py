"""The kernel deformed by a graph: k̃(x, z) = k(x, z) - γ kₓ′ (I + γ M K)⁻¹ M k_z, with M = Lᵖ.

For K = ΦΦ′ its features are Φ (I + γ Φ′MΦ)^(-1/2), so only a matrix of the rank's size is needed.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from dal.blocks import Blocks, Routes, strips, waves
from dal.graph import Graph, fits_in_memory
from dal.kernels.features import FeatureMap

# Where the features are too many to hold, Φ′LΦ is summed over this many edges for each of them.
EDGES_PER_FEATURE = 400

Featurise = Callable[[np.ndarray], np.ndarray]


def deform(
    feature_map: FeatureMap,
    rows: Blocks,
    graph: Graph,
    strength: float,
    power: int = 1,
    normalised: bool = False,
) -> FeatureMap:
    """The features of k̃, where γ is `strength` and `rows` are the graph's nodes."""
    matrix = roughness(rows, feature_map.rank, graph, power, normalised, feature_map)
    return feature_map.then(damping(matrix, strength))


def roughness(
    rows: Blocks,
    rank: int,
    graph: Graph,
    power: int = 1,
    normalised: bool = False,
    featurise: Featurise = np.asarray,
) -> np.ndarray:
    """Φ′LᵖΦ, with L = D - W, or D^(-1/2) (D - W) D^(-1/2) if `normalised`."""
    degrees = graph.matrix.map(lambda block: block.sum(axis=1, dtype=np.float64)[:, None]).persist()
    features, groups = rows.map(featurise), waves(rank, 2 * rows.n_rows)
    if fits_in_memory(rows, rank):
        features = features.persist()
    elif power == 1:
        return _sampled(rows, featurise, EDGES_PER_FEATURE * rank, graph, degrees, normalised)
    scale, matrix = degrees.map(_inverse_root) if normalised else None, np.zeros((rank, rank))
    for columns in groups:
        values = features.map(_columns, columns)
        for _ in range(power):
            values = values.map(_scaled, scale).resized(degrees.sizes)
            values = graph.product(values, _laplacian, values, degrees, scale)
        below = slice(columns.start, rank)  # the matrix is symmetric
        matrix[below, columns] = features.map(_columns, below).map(_inner_products, values).total()
    return np.tril(matrix) + np.tril(matrix, -1).T


def damping(roughness: np.ndarray, strength: float) -> np.ndarray:
    """A matrix T with TT′ = (I + strength · roughness)⁻¹."""
    values, vectors = np.linalg.eigh(roughness)
    return vectors / np.sqrt(1 + strength * np.maximum(values, 0))


def _sampled(
    rows: Blocks, featurise: Featurise, count: int, graph: Graph, degrees: Blocks, normalised: bool
) -> np.ndarray:
    """Φ′LΦ = ½ Σᵢⱼ Wᵢⱼ (φᵢ - φⱼ)(φᵢ - φⱼ)′, from about `count` edges that are drawn by weight."""
    sums = degrees.gather()[:, 0]
    step, starts = sums.sum() / count, graph.matrix.each(graph.matrix.starts[:-1])
    edges = graph.matrix.map(_drawn_edges, graph.outside, starts, step).compute()
    scales = [_inverse_root(sums[ends]) if normalised else np.ones(ends.shape) for ends in edges]
    ends = Blocks.of(edges)
    pieces = Routes(ends.map(np.unique), rows).fetch(rows)
    return step / 2 * ends.map(_along_edges, Blocks.of(scales), pieces, featurise).total()


def _drawn_edges(
    matrix: sparse.csr_array, outside: np.ndarray, start: int, step: float
) -> np.ndarray:
    """The two ends of one edge from each `step` of the weights, laid end to end."""
    reached = np.cumsum(matrix.data, dtype=np.float64)
    marks = np.arange(0, reached[-1] if len(reached) else 0, step)
    marks += step * np.random.default_rng(start).random(len(marks))
    drawn = np.searchsorted(reached, marks)
    drawn, own = drawn[drawn < len(reached)], np.arange(start, start + matrix.shape[0])
    here = own[np.searchsorted(matrix.indptr, drawn, side="right") - 1]
    return np.stack([here, np.append(own, outside)[matrix.indices[drawn]]], axis=1)


def _along_edges(
    ends: np.ndarray, scales: np.ndarray, pieces: list[np.ndarray], featurise: Featurise
) -> np.ndarray:
    rows, total = np.concatenate(pieces), np.zeros(1)
    places = np.searchsorted(np.unique(ends), ends)
    for strip in strips(len(ends), 128):
        here, there = (
            _scaled(featurise(rows[places[strip, end]]), scales[strip, end, None]) for end in (0, 1)
        )
        total = total + _inner_products(here - there, here - there)
    return total


def _inverse_root(degrees: np.ndarray) -> np.ndarray:
    return np.where(degrees > 0, degrees, 1) ** -0.5


def _columns(features: np.ndarray, columns: slice) -> np.ndarray:
    return features[:, columns]


def _scaled(values: np.ndarray, scale: np.ndarray | None) -> np.ndarray:
    return values if scale is None else values * scale.astype(values.dtype)


def _laplacian(
    summed: np.ndarray, values: np.ndarray, degrees: np.ndarray, scale: np.ndarray | None
) -> np.ndarray:
    return _scaled(np.subtract(_scaled(values, degrees), summed, out=summed), scale)


def _inner_products(features: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (features.T @ values).astype(np.float64)
