"""The kernel deformed by a graph: k̃(x, z) = k(x, z) - γ kₓ′ (I + γ M K)⁻¹ M k_z, with M = Lᵖ.

For K = ΦΦ′ its features are Φ (I + γ Φ′MΦ)^(-1/2), so only a matrix of the rank's size is needed.
"""

import numpy as np

from dal.blocks import Blocks, waves
from dal.graph import Graph
from dal.kernels.features import FeatureMap


def deform(
    feature_map: FeatureMap,
    rows: Blocks,
    graph: Graph,
    strength: float,
    power: int = 1,
    normalised: bool = False,
) -> FeatureMap:
    """The features of k̃, where γ is `strength` and `rows` are the graph's nodes."""
    matrix = roughness(rows.map(feature_map), feature_map.rank, graph, power, normalised)
    return feature_map.then(damping(matrix, strength))


def roughness(
    features: Blocks, rank: int, graph: Graph, power: int = 1, normalised: bool = False
) -> np.ndarray:
    """Φ′LᵖΦ, with L = D - W, or D^(-1/2) (D - W) D^(-1/2) if `normalised`."""
    degrees = graph.matrix.map(lambda block: block.sum(axis=1, dtype=np.float64)[:, None]).persist()
    scale = degrees.map(_inverse_root) if normalised else 1.0
    groups = waves(rank, features.n_rows)
    features = features.persist() if len(groups) == 1 else features
    parts = []
    for columns in groups:
        values = features.map(_columns, columns)
        for _ in range(power):
            values = values.map(_scaled, scale).persist()
            values = graph.product(values, _laplacian, values, degrees, scale)
        parts.append(features.map(_inner_products, values).total())
    matrix = np.hstack(parts)
    return (matrix + matrix.T) / 2


def damping(roughness: np.ndarray, strength: float) -> np.ndarray:
    """A matrix T with TT′ = (I + strength · roughness)⁻¹."""
    values, vectors = np.linalg.eigh(roughness)
    return vectors / np.sqrt(1 + strength * np.maximum(values, 0))


def _inverse_root(degrees: np.ndarray) -> np.ndarray:
    return np.where(degrees > 0, degrees, 1) ** -0.5


def _columns(features: np.ndarray, columns: slice) -> np.ndarray:
    return features[:, columns]


def _scaled(values: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    return values * np.asarray(scale, values.dtype)


def _laplacian(
    summed: np.ndarray, values: np.ndarray, degrees: np.ndarray, scale: np.ndarray | float
) -> np.ndarray:
    return _scaled(_scaled(values, degrees) - summed, scale)


def _inner_products(features: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (features.T @ values).astype(np.float64)
