"""Sparse rows to dense features by a truncated SVD."""

from dataclasses import dataclass
from operator import getitem
from typing import Self

import numpy as np
from scipy import sparse

from dal.blocks import Blocks, one_blas_thread
from dal.errors import DalError
from dal.features.columns import Columns
from dal.features.projection import DIMENSIONS, leading_axes, sketch, unit_sparse_rows
from dal.features.sampling import sample_pieces

SAMPLE_ENTRIES = 4 << 20
# A column whose values are mostly this many times the usual is taken to have another unit.
OTHER_UNIT = 10


@dataclass(frozen=True, eq=False)
class SparseSvd:
    """features = rows / unit @ loadings. The unit is 1 unless the values would strain float32."""

    given_columns: int
    unit: float
    columns: Columns
    loadings: np.ndarray

    @property
    def n_columns(self) -> int:
        return self.loadings.shape[1]

    def transform(self, blocks: Blocks) -> Blocks:
        """A row that holds NaN or infinity gets features that are not finite either."""
        return blocks.map(_features, Blocks.of([self], [1]))

    def as_arrays(self) -> dict[str, np.ndarray]:
        return {
            "given_columns": np.array([self.given_columns], np.int64),
            "unit": np.array([self.unit]),
            "keys": self.columns.keys,
            "loadings": self.loadings,
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        given, unit = arrays["given_columns"].item(), arrays["unit"].item()
        return cls(given, unit, Columns(arrays["keys"]), arrays["loadings"])


def fit_sparse(rows: Blocks, n_columns: int, rescale: bool = True) -> SparseSvd:
    """Each block is a SciPy CSR array. A narrow matrix keeps its columns as they are.

    With `rescale`, a wide matrix's columns in a far larger unit are first shrunk to the usual one.
    """
    usable = rows.map(_usable)
    sizes = usable.map(_entries).gather()
    if not sizes.any():
        raise DalError("the sparse matrix holds no finite value but 0")
    sample = sparse.vstack(sample_pieces(usable, sizes, SAMPLE_ENTRIES, getitem), format="csr")
    unit = 2.0 ** (64 * int(np.log2(np.median(np.abs(sample.data))) / 64))
    if n_columns <= DIMENSIONS:
        columns = Columns(np.arange(n_columns, dtype=np.int64))
        loadings = np.eye(len(columns), n_columns, dtype=np.float32)
    else:
        columns = Columns.commonest(sample.indices)
        loadings = _loadings(columns.matrix(sample.data, sample.indices, sample.indptr), rescale)
    return SparseSvd(n_columns, unit, columns, loadings)


@one_blas_thread()
def _loadings(sample: sparse.csr_array, rescale: bool) -> np.ndarray:
    """V + (I - V Vᵀ) R: the sketch R covers only what the axes V miss."""
    sample.eliminate_zeros()
    factors = _shrinking(sample) if rescale else np.ones(sample.shape[1])
    sample.data *= factors[sample.indices]
    # Every row gets the same say in the fit, so that a wild one cannot turn the axes.
    sample.data /= np.repeat(abs(sample).max(axis=1).toarray().ravel(), _entries(sample))
    axes, _ = leading_axes(unit_sparse_rows(sample))
    faint = sketch(len(axes))
    return (axes + faint - axes @ (axes.T @ faint)) * factors[:, None].astype(np.float32)


def _shrinking(sample: sparse.csr_array) -> np.ndarray:
    """A factor for each column: 1, or what brings its geometric mean down to the usual one."""
    logs, width = np.log(np.abs(sample.data)), sample.shape[1]
    counts = np.bincount(sample.indices, minlength=width)
    levels = np.bincount(sample.indices, logs, width) / np.maximum(counts, 1)
    usual = np.median(levels[counts > 0])
    large = np.bincount(sample.indices, logs > usual + np.log(OTHER_UNIT), width)
    return np.exp(np.where(large > counts / 2, usual - levels, 0))


def _usable(block: sparse.csr_array) -> sparse.csr_array:
    rows = sparse.csr_array(block, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    rows.data[~np.isfinite(rows.data)] = 0
    rows.eliminate_zeros()
    return rows


def _entries(rows: sparse.csr_array) -> np.ndarray:
    return np.diff(rows.indptr)


def _features(rows: sparse.csr_array, fitted: SparseSvd) -> np.ndarray:
    if rows.shape[1] != fitted.given_columns:
        raise DalError(
            f"the sparse matrix has {rows.shape[1]:,} columns, "
            f"but the features were fitted on {fitted.given_columns:,}"
        )
    with np.errstate(over="ignore"):
        values = (rows.data / np.float64(fitted.unit)).astype(np.float32)
    return fitted.columns.matrix(values, rows.indices, rows.indptr) @ fitted.loadings
