"""LapRLS and LapSVM: min (1/l) Σ loss + γ_A |f|² + (γ_I / n²) f′Lᵖf, one class against the rest.

They are kernel ridge (ridge γ_A l) and the SVM (C = 1 / 2γ_A l) on the kernel deformed with the
strength γ_I / (n² γ_A). γ_A is `ambient` and γ_I is `intrinsic`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import svd
from scipy.spatial.distance import pdist

from dal.blocks import Blocks, evenly_spaced
from dal.errors import ConvergenceError, look_up
from dal.graph import Graph, Space
from dal.graph.weights import OneWidthWeights, symmetrise
from dal.kernels import Kernel, deform, nystroem
from dal.learn.kernel_models import SMALL, KernelClassifier, precision
from dal.learn.scores import Guesses, Labelled
from dal.progress import stage

# A pool too large for every node to be a landmark gets about this many nodes × landmarks.
FEATURE_FLOATS, FEWEST_LANDMARKS, MOST_LANDMARKS = 1e8, 256, 1024
# The defaults of γ_A, for a kernel with a unit diagonal, and of γ_I / n.
AMBIENT, INTRINSIC = 1e-5, 1.0
# Beyond this many labels, the SVM is solved in the primal, with the squared hinge.
MOST_DUAL_LABELS = 4000
SHARPNESS = 3.0
# The default kernel's width takes in this share of the pairs of rows.
NEAR_SHARE, WIDTH_SAMPLE = 0.05, 500

# From the labelled rows' features, their classes and the ridge: the weights and the bias.
Loss = Callable[[np.ndarray, Labelled, float], tuple[np.ndarray, np.ndarray]]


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
            known = features(nodes.take(labelled.nodes)).astype(np.float64)
            weights, bias = loss(known, labelled, ambient * len(known))
        return KernelClassifier(features.then(weights), bias, SHARPNESS)


def fit_manifold(loss: Loss, space: Space, labelled: Labelled) -> Guesses:
    return Manifold().fit(space, labelled, narrow_rbf(space), loss).guess(space)


def narrow_rbf(space: Space) -> Kernel:
    """One that can follow the graph: in few dimensions, most rows are far beyond a neighbour."""
    sample = space.features.take(evenly_spaced(space.layout.n_nodes, WIDTH_SAMPLE))
    squares = pdist(sample, "sqeuclidean")
    squares = squares[squares > 1e-12]
    return Kernel("rbf", 1 / float(np.quantile(squares, NEAR_SHARE)) if len(squares) else 1.0)


def square_loss(
    known: np.ndarray, labelled: Labelled, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    left, values, right = svd(known, full_matrices=False)
    shrunk = (values / (values**2 + ridge))[:, None] * (left.T @ (2 * labelled.one_hot() - 1))
    return right.T @ shrunk, np.zeros(labelled.n_classes)


def hinge_loss(
    known: np.ndarray, labelled: Labelled, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    if labelled.n_classes == 1:
        return np.zeros((known.shape[1], 1)), np.ones(1)
    gram = known @ known.T if len(known) <= MOST_DUAL_LABELS else None
    separate = partial(_separate, known=known, gram=gram, cost=1 / (2 * ridge))
    # Tasks share out the classes, as each must be sent the features.
    shares = np.array_split(np.arange(labelled.n_classes), min(labelled.n_classes, 8))
    sides = Blocks.of([labelled.classes == share[:, None] for share in shares])
    planes = sides.map(separate).gather()
    return planes[:, :-1].T, planes[:, -1]


def _separate(
    sides: np.ndarray, known: np.ndarray, gram: np.ndarray | None, cost: float
) -> np.ndarray:
    """For each row of `sides`, the weights and then the bias of the SVM that splits it so."""
    from sklearn.svm import SVC, LinearSVC

    planes = []
    for side in sides:
        if gram is None:
            unit = float(np.linalg.norm(known) / np.sqrt(len(known)))
            svm = LinearSVC(C=cost, dual=False, intercept_scaling=10 * unit).fit(known, side)
            weights = svm.coef_[0]
        else:
            svm = SVC(C=cost, kernel="precomputed", max_iter=50_000_000).fit(gram, side)
            weights = svm.dual_coef_[0] @ known[svm.support_]
        if np.max(svm.n_iter_) >= svm.max_iter:
            raise ConvergenceError("the SVM did not converge; a larger `ambient` makes it easier")
        planes.append(np.append(weights, svm.intercept_))
    return np.array(planes)
