"""The problem that every cut relaxes: give each node a segment's code, so that a smooth f fits.

The codes yᵢ are the corners of a simplex, of unit length: ±1 for two segments. With f = Φw,

    cost(Y) = min over w of (Σ mᵢ |f(xᵢ) - yᵢ|² + λ|w|²) / λ = (Σ mᵢ - |Ψ′MY|²) / λ,

where Ψ = Φ (Φ′MΦ + λI)^(-1/2). With unit masses that is tr Y′(K° + λI)⁻¹Y. A labelled node has its
class's code, and its mass is raised, so that a few labels can outweigh many unlabelled nodes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dal.blocks import Blocks, evenly_spaced
from dal.solvers import inverse_factor
from dal.spectral.kmeans import group_sums
from dal.spectral.moments import Moments

SAMPLE_NODES = 16_384


@dataclass(frozen=True, eq=False)
class Problem:
    features: Blocks  # Φ, centred
    masses: np.ndarray  # before the labelled ones are raised
    pins: np.ndarray  # each node's class, or -1
    n_segments: int
    ridge: float
    label_weight: float

    @cached_property
    def weights(self) -> np.ndarray:
        """The diagonal of M."""
        return np.where(self.pins < 0, self.masses, self.label_weight * self.masses)

    @cached_property
    def whitened(self) -> Blocks:
        """Ψ."""
        return self.features.map(np.matmul, self._whitening).persist()

    @cached_property
    def free_weights(self) -> Blocks:
        return self.features.split(self.masses * (self.pins < 0)).persist()

    @cached_property
    def codes(self) -> np.ndarray:
        """Of the labels' classes, a row each."""
        k = self.n_segments
        return (np.eye(self.pins.max() + 1, k) - 1 / k) * np.sqrt(k / (k - 1))

    @cached_property
    def class_sums(self) -> np.ndarray:
        """Σ mᵢψᵢ over each class's labelled nodes."""
        nodes = np.flatnonzero(self.pins >= 0)
        rows = self.whitened.take(nodes)
        return group_sums(rows, self.weights[nodes], self.pins[nodes], len(self.codes))

    def cost(self, fit: float) -> float:
        """Where |Ψ′MY|² is `fit`."""
        return float(self.weights.sum() - fit) / self.ridge

    def fit(self, sums: np.ndarray) -> float:
        """|Ψ′MY|² of a cut, from Σ mᵢψᵢ over each of its segments."""
        k = self.n_segments
        return float(k * np.sum(sums**2) - np.sum(sums.sum(axis=0) ** 2)) / (k - 1)

    def sample(self) -> tuple[np.ndarray, Self]:
        """The labelled nodes and some others, which stand for the rest, in one block."""
        free = np.flatnonzero((self.pins < 0) & (self.masses > 0))
        drawn = free[evenly_spaced(len(free), SAMPLE_NODES)]
        nodes = np.union1d(drawn, np.flatnonzero(self.pins >= 0))
        masses = self.masses[nodes] * np.where(
            self.pins[nodes] < 0, len(free) / max(1, len(drawn)), 1
        )
        features = Blocks.of([self.features.take(nodes)])
        sample = replace(self, features=features, masses=masses, pins=self.pins[nodes])
        vars(sample)["_whitening"] = self._whitening  # so that both have one Ψ
        return nodes, sample

    def within(self, members: np.ndarray) -> Self:
        """To cut one segment of a sample in two. Its labels stay in the first part."""
        rows, masses = self.features.take(members), self.masses[members]
        features = Blocks.of([rows - np.average(rows, axis=0, weights=masses)])
        pins = np.minimum(self.pins[members], 0)
        return replace(self, features=features, masses=masses, pins=pins, n_segments=2)

    @cached_property
    def _whitening(self) -> np.ndarray:
        mass, mean, scatter = Moments.of(self.features, self.features.split(self.weights))
        gram = scatter + mass * np.outer(mean, mean)
        # Unlike eigenvectors, Cholesky loses no digits to columns of very different lengths.
        np.fill_diagonal(gram, gram.diagonal() * (1 + 1e-13) + self.ridge)
        # In C order: a worker may get it unaligned, and NumPy then multiplies by a C-ordered copy.
        return np.ascontiguousarray(inverse_factor(gram).T)
