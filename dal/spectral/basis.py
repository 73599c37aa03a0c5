"""The leading eigenvectors of a centred kernel, which are all that a cut sees of a pool."""

from dataclasses import dataclass

import numpy as np

from dal.blocks import Blocks
from dal.errors import DalError
from dal.graph import Graph, Space, squared_norms
from dal.kernels import FeatureMap
from dal.spectral.kmeans import group_sums
from dal.spectral.landmarks import KernelChoice
from dal.spectral.moments import Moments, moment_sums, runs


@dataclass(frozen=True, eq=False)
class Basis:
    """The kernel is ΦΦ′, for `features` Φ with Φ′M1 = 0 and Φ′MΦ = diag(spectrum), which falls.

    M has the nodes' `masses`. A node of no mass follows the others, and does not sway them.
    """

    features: Blocks
    spectrum: np.ndarray
    masses: np.ndarray
    graph: Graph | None = None

    def price(self, segments: np.ndarray, count: int) -> float:
        """What the eigenvectors relax, up to a constant: Σ weight leaving a segment / its mass."""
        volumes = np.bincount(segments, self.masses, count)
        if not volumes.all():
            return np.inf
        groups = self.features.split(segments)
        if self.graph is None:
            sums = self.features.map(group_sums, self.features.split(self.masses), groups, count)
            return -float(np.sum(squared_norms(sums.total()) / volumes))
        others = groups.map(_other_segments, count)
        leaving = self.graph.product(others, _leaving, self.graph.matrix.split(segments)).total()
        return float(np.sum(leaving / volumes))


def kernel_basis(
    space: Space, choice: KernelChoice, rank: int, by_degree: bool, random_state: int
) -> Basis:
    """Of K°. `by_degree` it is of D⁻¹K°D⁻¹ under the masses D, which is the normalized cut's."""
    nodes, counts = space.features, space.layout.counts.astype(np.float64)
    feature_map = choice.fit(nodes, space.scaling, random_state)[0]
    degrees = _degrees(feature_map, nodes, counts) if by_degree else np.ones(len(counts))
    masses, divisors = counts * degrees, nodes.split(degrees[:, None])
    sums = nodes.map(_sums, feature_map, divisors, nodes.split(masses)).total()
    spectrum, axes = Moments.from_sums(sums).axes(rank, constrained=True)
    if not len(spectrum):
        raise DalError(f"the {choice.kernel} kernel tells no two rows apart; choose another")
    features = nodes.map(feature_map.then(axes)).map(np.divide, divisors)
    return Basis(features.persist(), spectrum, masses)


def _other_segments(segments: np.ndarray, count: int) -> np.ndarray:
    return (segments[:, None] != np.arange(count)).astype(np.float32)


def _leaving(summed: np.ndarray, segments: np.ndarray) -> np.ndarray:
    return np.bincount(segments, summed[np.arange(len(segments)), segments], summed.shape[1])


def _degrees(feature_map: FeatureMap, nodes: Blocks, counts: np.ndarray) -> np.ndarray:
    total = nodes.map(_total, feature_map, nodes.split(counts)).total()
    degrees = nodes.map(feature_map.then(total[:, None])).gather()[:, 0].astype(np.float64)
    if feature_map.kernel.name == "rbf":  # far from every landmark, a row loses even itself
        return np.maximum(degrees, counts)
    if not degrees.min() > 1e-9 * degrees.max() > 0:
        raise DalError(
            f"a normalized cut needs positive degrees, which the {feature_map.kernel.name} kernel "
            "does not give these rows; choose another kernel, or the average gap"
        )
    return degrees


def _total(rows: np.ndarray, feature_map: FeatureMap, counts: np.ndarray) -> np.ndarray:
    """Σ count · φ."""
    basis = feature_map.basis()
    return sum(counts[run] @ basis(rows[run]) for run in runs(len(rows))) @ feature_map.projection


def _sums(
    rows: np.ndarray, feature_map: FeatureMap, divisors: np.ndarray, masses: np.ndarray
) -> np.ndarray | int:
    """Run by run, as a whole block's features would be large."""
    return sum(
        moment_sums(feature_map(rows[run]) / divisors[run], masses[run]) for run in runs(len(rows))
    )
