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
POWER_STEPS = 4
SKETCH = 0.1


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
def fit_loadings(sample: sparse.csr_array) -> np.ndarray:
    """V + ε (I - V Vᵀ) R, for the leading right singular vectors V and random signs R / √k.

    The second term is a faint sketch of all that V misses. Without it, rows made of rare or new
    columns would all be zero, and so pass for copies of each other.
    """
    random = np.random.default_rng(0)
    used = np.flatnonzero(np.bincount(sample.indices))
    axes = _right_singular_vectors(sample[:, used], random)
    signs = random.integers(2, size=(sample.shape[1], DIMENSIONS), dtype=np.int8) * 2 - 1
    loadings = signs * np.float32(SKETCH / DIMENSIONS**0.5)
    loadings[used] -= axes @ (axes.T @ loadings[used])
    loadings[used, : axes.shape[1]] += axes
    return loadings


def unit_rows(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.divide(rows, np.where(lengths > 0, lengths, 1), out=rows)


def unit_sparse_rows(rows: sparse.csr_array) -> sparse.csr_array:
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    rows.data /= np.sqrt(np.bincount(owners, rows.data**2))[owners]
    return rows


def _right_singular_vectors(rows: sparse.csr_array, random: np.random.Generator) -> np.ndarray:
    """By randomised subspace iteration: near the best subspace, which is all that is needed."""
    width = min(DIMENSIONS + OVERSAMPLING, *rows.shape)
    basis = random.standard_normal((rows.shape[1], width), rows.dtype)
    transposed = rows.T.tocsr()
    for _ in range(POWER_STEPS):
        basis = linalg.qr(transposed @ (rows @ basis), mode="economic", check_finite=False)[0]
        basis = np.ascontiguousarray(basis)
    scores = rows @ basis
    return basis @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1][:, :DIMENSIONS]
