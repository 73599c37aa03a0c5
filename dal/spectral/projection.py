"""Kernel PCA: the leading eigenvectors of a centred kernel matrix K = ΦΦ′, by way of Φ′Φ.

Centring on the "mean" gives HKH, with H = I - 11′/n. The "constraint" Σ f(xᵢ) = 0 gives
K° = K - K11′K / 1′K1, whose features are those of K less their part along the mean.
"""

from dataclasses import dataclass

import numpy as np

from dal.blocks import Blocks, one_blas_thread
from dal.errors import look_up
from dal.graph import Scaling
from dal.graph.shelf import held
from dal.kernels import FeatureMap
from dal.limits import check_limit
from dal.progress import stage
from dal.spectral.landmarks import KernelChoice
from dal.spectral.moments import Moments

# Whether each asks for the constraint.
CENTRINGS = {"mean": False, "constraint": True}
SPARE_AXES = 30


@dataclass(frozen=True, eq=False)
class Projection:
    """From stored rows to components. Those past the kernel's rank are zero."""

    features: FeatureMap
    mean: np.ndarray
    axes: np.ndarray
    eigenvalues: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return _scores(self.features(rows), self.mean, self.axes)


@one_blas_thread()
def project(
    rows: Blocks,
    scaling: Scaling,
    n_components: int,
    choice: KernelChoice,
    centring: str = "mean",
    random_state: int = 0,
) -> tuple[Projection, Blocks]:
    """The projection, and the components of `rows`."""
    constrained = look_up("centring", centring, CENTRINGS)
    check_limit("columns", n_components)
    with stage("Choosing the landmarks", passes=3):
        feature_map, sample = choice.fit(rows, scaling, random_state)
        if sample.n_rows < rows.n_rows and feature_map.landmarks is not None:
            feature_map = _narrowed(feature_map, sample, 2 * n_components + SPARE_AXES)
    with stage("Projecting the rows", passes=4):
        features = held(rows.map(feature_map), 2 * feature_map.rank)
        moments = Moments.of(features, origin=_origin(feature_map, sample))
        values, axes = moments.axes(n_components, constrained)
        lacking = 0, n_components - len(values)
        values, axes = np.pad(values, lacking), np.pad(axes, ((0, 0), lacking))
        scores = held(features.map(_scores, moments.mean, axes), 2 * n_components)
        lowest, highest = np.split(scores.map(_extremes).gather(), 2, axis=1)
    # As in scikit-learn, each component's largest value is positive.
    signs = np.where(highest.max(axis=0) >= -lowest.min(axis=0), 1, -1).astype(np.int8)
    projection = Projection(feature_map, moments.mean, axes * signs, values)
    return projection, scores.map(np.multiply, signs)


def _narrowed(feature_map: FeatureMap, sample: Blocks, count: int) -> FeatureMap:
    """The features along the sample's mean and leading axes, among which all rows then choose.

    A row then costs `count` products for each landmark, and not one for each pair of landmarks.
    """
    moments = Moments.of(sample.map(feature_map), origin=_origin(feature_map, sample))
    directions = np.column_stack([moments.axes(count)[1], moments.mean])
    return feature_map.then(np.linalg.qr(directions)[0])


def _origin(feature_map: FeatureMap, sample: Blocks) -> np.ndarray:
    """Any point amid the features, about which their moments keep their digits."""
    first = feature_map(sample[:1].gather()[:255])
    return np.median(first, axis=0)


def _extremes(scores: np.ndarray) -> np.ndarray:
    return np.append(scores.min(axis=0), scores.max(axis=0))[None]


def _scores(features: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return (features - mean.astype(features.dtype)) @ axes.astype(features.dtype)
