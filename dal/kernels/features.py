"""Features Φ whose inner products are a kernel's values, or approximate them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dal.blocks import strips
from dal.kernels.functions import Kernel


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """φ(x) = k(x, landmarks) P, for any stored rows, in the pool or not.

    With no landmarks the kernel is linear, and φ(x) = x P.
    """

    kernel: Kernel
    landmarks: np.ndarray | None
    projection: np.ndarray  # P, in float64
    dtype: type

    @property
    def rank(self) -> int:
        return self.projection.shape[1]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        features: np.ndarray = np.empty((len(rows), self.rank), self.dtype)
        basis = self.basis()
        projection = self.projection.astype(basis(rows[:1]).dtype, copy=False)
        for strip in strips(len(rows), len(projection)):
            features[strip] = basis(rows[strip]) @ projection
        return features

    def then(self, matrix: np.ndarray) -> Self:
        """The map to φ(x) @ matrix, which costs no more to apply."""
        return replace(self, projection=self.projection @ matrix)

    def basis(self) -> Callable[[np.ndarray], np.ndarray]:
        """The function that gives k(rows, landmarks), for one strip of rows after another."""
        if self.landmarks is None:
            return self.kernel.inputs
        return self.kernel.against(self.landmarks, self.dtype)


def nystroem(kernel: Kernel, landmarks: np.ndarray, dtype: type = np.float32) -> FeatureMap:
    """φ(x)·φ(z) = k(x, z) whenever x or z is a landmark, to the precision of `dtype`.

    A linear kernel with at least as many landmarks as columns is exact for all rows.
    """
    if kernel.is_linear and len(landmarks) >= landmarks.shape[1]:
        # On principal axes, an origin far from the rows takes the digits of one column only.
        axes = np.linalg.svd(kernel.inputs(landmarks), full_matrices=False)[2].T
        return FeatureMap(kernel, None, axes, dtype)
    matrix = kernel(landmarks.astype(np.float64), landmarks)
    # With a unit diagonal, a wild landmark cannot push the others below the cut.
    lengths = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))[:, None]
    values, vectors = np.linalg.eigh(matrix / lengths / lengths.T)
    in_float32 = dtype == np.float32 and kernel.name == "rbf"
    kept = np.flatnonzero(values > (1e-7 if in_float32 else 1e-14) * values[-1])[::-1]
    if not len(kept):
        return FeatureMap(kernel, landmarks, np.zeros((len(landmarks), 1)), dtype)
    return FeatureMap(kernel, landmarks, vectors[:, kept] / np.sqrt(values[kept]) / lengths, dtype)
