"""A truncated SVD over columns that are named by keys, such as the hashes of words."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import linalg, sparse

from dal.blocks import one_blas_thread

DIMENSIONS = 128
# The commonest keys get a column each. All others, also those first met later, share the spare.
OWN_COLUMNS = 65_536
SPARE_COLUMNS = 8191
OVERSAMPLING = 16
POWER_STEPS = 6
SKETCH_LENGTH = 0.02


@dataclass(frozen=True, eq=False)
class Columns:
    keys: np.ndarray

    @classmethod
    def commonest(cls, keys: np.ndarray) -> "Columns":
        distinct, counts = np.unique(keys, return_counts=True)
        return cls(distinct[np.argsort(-counts, kind="stable")[:OWN_COLUMNS]].astype(np.int64))

    def __len__(self) -> int:
        return len(self.keys) + SPARE_COLUMNS

    def matrix(self, values: np.ndarray, keys: np.ndarray, starts: np.ndarray) -> sparse.csr_array:
        """CSR rows from keys instead of columns. Values that share a column are added."""
        found = pc.index_in(pa.array(keys, pa.int64()), value_set=pa.array(self.keys))
        columns = found.fill_null(-1).to_numpy(zero_copy_only=False, writable=True)
        others = np.flatnonzero(columns < 0)
        columns[others] = len(self.keys) + keys[others] % SPARE_COLUMNS
        shape = (len(starts) - 1, len(self))
        rows = sparse.csr_array((values, columns, starts), shape=shape, copy=True)
        rows.sum_duplicates()
        return rows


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
