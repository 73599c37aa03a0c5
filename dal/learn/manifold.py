"""LapRLS and LapSVM: min (1/l) Σ loss + γ_A |f|² + (γ_I / n²) f′Lᵖf, one class against the rest.

They are kernel ridge (ridge γ_A l) and the SVM (C = 1 / 2γ_A l) on the kernel deformed with the
strength γ_I / (n² γ_A). γ_A is `ambient` and γ_I is `intrinsic`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dal.blocks import evenly_spaced
from dal.errors import look_up
from dal.graph import Graph, Space
from dal.graph.weights import OneWidthWeights, symmetrise
from dal.kernels import Kernel, deform, nystroem
from dal.kernels.functions import typical_square
from dal.learn.kernel_models import SMALL, KernelClassifier, precision
from dal.learn.scores import Guesses, Labelled
from dal.learn.tikhonov import SQUARE, Loss, Tikhonov
from dal.learn.tikhonov.classifier import classifier_of_nodes
from dal.progress import stage

# A pool too large for every node to be a landmark gets about this many nodes × landmarks.
FEATURE_FLOATS, FEWEST_LANDMARKS, MOST_LANDMARKS = 1e8, 256, 1024
# The defaults of γ_A, for a kernel with a unit diagonal, and of γ_I / n.
AMBIENT, INTRINSIC = 1e-5, 1.0
# The default kernel's width takes in this share of the pairs of rows.
NEAR_SHARE, WIDTH_SAMPLE = 0.05, 500


def _one_width_graph(space: Space) -> Graph:
    neighbours = space.neighbours.persist()
    return Graph(symmetrise(neighbours, OneWidthWeights(neighbours), union=True))


GRAPHS: dict[str, Callable[[Space], Graph]] = {
    "local": lambda space: space.graph,
    "global": _one_width_graph,
}


@dataclass(frozen=True)
class Manifold:
    """None stands for a default that comes from the pool."""

    ambient: float | None = None
    intrinsic: float | None = None
    power: int = 1
    normalised: bool = False
    width: str = "local"
    n_landmarks: int | None = None

    def fit(self, space: Space, labelled: Labelled, kernel: Kernel, loss: Loss) -> KernelClassifier:
        nodes, n, graph = space.features, space.layout.n_nodes, look_up("width", self.width, GRAPHS)
        usual = n if n <= SMALL else np.clip(FEATURE_FLOATS / n, FEWEST_LANDMARKS, MOST_LANDMARKS)
        landmarks = nodes.take(evenly_spaced(n, self.n_landmarks or int(usual)))
        ambient = self.ambient or AMBIENT * (float(np.median(kernel.diagonal(landmarks))) or 1)
        intrinsic = INTRINSIC * n if self.intrinsic is None else self.intrinsic
        features, weighted = nystroem(kernel, landmarks, precision(space)), graph(space)
        with stage("Fitting the model", passes=10):
            strength = intrinsic / (n**2 * ambient)
            features = deform(features, nodes, weighted, strength, self.power, self.normalised)
            method = Tikhonov(loss, ambient * len(labelled.nodes), bias=loss != SQUARE)
            return classifier_of_nodes(method, space, labelled, features)


def fit_manifold(loss: Loss, space: Space, labelled: Labelled) -> Guesses:
    return Manifold().fit(space, labelled, narrow_rbf(space), loss).guess(space)


def narrow_rbf(space: Space) -> Kernel:
    """One that can follow the graph: in few dimensions, most rows are far beyond a neighbour."""
    sample = space.features.take(evenly_spaced(space.layout.n_nodes, WIDTH_SAMPLE))
    return Kernel("rbf", 1 / typical_square(sample, NEAR_SHARE))
