"""The truncated SVD of sparse rows, and what brings rows to unit length."""

import numpy as np
from scipy import linalg, sparse

from dal.blocks import one_blas_thread

DIMENSIONS = 128
OVERSAMPLING = 16
POWER_STEPS = 6
SKETCH_LENGTH = 0.02


@one_blas_thread()
def leading_axes(sample: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The leading right singular vectors and their values, with zeros where they run out.

    Randomised subspace iteration comes near the best subspace, which is all that features need.
    """
    used = np.flatnonzero(np.bincount(sample.indices))
    rows = sample[:, used]
    transposed = rows.T.tocsr()
    width = min(DIMENSIONS + OVERSAMPLING, *rows.shape)
    basis = np.random.default_rng(0).standard_normal((len(used), width), rows.dtype)
    for _ in range(POWER_STEPS):
        basis = linalg.lu(transposed @ (rows @ basis), permute_l=True, check_finite=False)[0]
    basis = np.ascontiguousarray(linalg.qr(basis, mode="economic", check_finite=False)[0])
    squares, turn = np.linalg.eigh(basis.T @ (transposed @ (rows @ basis)))
    kept = min(width, DIMENSIONS)
    axes = np.zeros((sample.shape[1], DIMENSIONS), np.float32)
    axes[used, :kept] = basis @ turn[:, ::-1][:, :kept]
    values = np.zeros(DIMENSIONS, np.float32)
    values[:kept] = np.sqrt(squares[::-1][:kept].clip(0))
    return axes, values


def sketch(count: int) -> np.ndarray:
    """Faint random vectors, one for each column.

    Without them, rows made of rare or new columns would be zero, and pass for copies of each other.
    """
    signs = np.random.default_rng(1).integers(2, size=(count, DIMENSIONS), dtype=np.int8) * 2 - 1
    return signs * np.float32(SKETCH_LENGTH / DIMENSIONS**0.5)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.divide(rows, np.where(lengths > 0, lengths, 1), out=rows)


def unit_sparse_rows(rows: sparse.csr_array) -> sparse.csr_array:
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    rows.data /= np.sqrt(np.bincount(owners, rows.data**2))[owners]
    return rows
