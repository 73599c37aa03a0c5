"""Features Φ whose inner products are a kernel's values, or approximate them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack

from dal.blocks import strips
from dal.kernels.functions import Kernel
from dal.kernels.staircase import times
from dal.solvers import inverse_factor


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
        project = times(self.projection.astype(basis(rows[:1]).dtype, copy=False))
        for strip in strips(len(rows), len(self.projection) // 2):
            features[strip] = project(basis(rows[strip]))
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
    least = 1e-7 if dtype == np.float32 and kernel.name == "rbf" else 1e-14
    return FeatureMap(
        kernel, landmarks, _whitening(matrix / lengths / lengths.T, least) / lengths, dtype
    )


def _whitening(matrix: np.ndarray, least: float) -> np.ndarray:
    """P with PP′ the inverse, but for eigenvalues below the share `least` of the largest."""
    cut = least * np.abs(matrix).sum(axis=1).max()
    # If none is that small, Cholesky's factor serves as well, at a fifth of the cost.
    if not lapack.dpotrf((matrix - cut * np.eye(len(matrix))).T, lower=True, overwrite_a=True)[1]:
        return inverse_factor(matrix).T
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > least * values[-1])[::-1]
    return vectors[:, kept] / np.sqrt(values[kept]) if len(kept) else np.zeros((len(matrix), 1))
