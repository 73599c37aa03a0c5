"""Sparse rows to dense features by a truncated SVD, in the rows' own units."""

from dataclasses import dataclass
from operator import getitem
from typing import Self

import numpy as np
from scipy import sparse

from dal.blocks import Blocks
from dal.errors import DalError
from dal.features.projection import DIMENSIONS, Columns, fit_loadings, unit_sparse_rows
from dal.features.sampling import sample_pieces

SAMPLE_ENTRIES = 4 << 20


@dataclass(frozen=True, eq=False)
class SparseSvd:
    given_columns: int
    columns: Columns
    loadings: np.ndarray

    @property
    def n_columns(self) -> int:
        return self.loadings.shape[1]

    def transform(self, blocks: Blocks) -> Blocks:
        """A row that holds NaN or infinity gets features that are not finite either."""
        return blocks.map(_features, Blocks.of([self], [1]))

    def as_arrays(self) -> dict[str, np.ndarray]:
        given = np.array([self.given_columns], np.int64)
        return {"given_columns": given, "keys": self.columns.keys, "loadings": self.loadings}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(int(arrays["given_columns"][0]), Columns(arrays["keys"]), arrays["loadings"])


def fit_sparse(rows: Blocks, n_columns: int) -> SparseSvd:
    """Each block is a SciPy CSR array. A narrow matrix keeps its columns as they are."""
    if n_columns <= DIMENSIONS:
        columns = Columns(np.arange(n_columns, dtype=np.int64))
        return SparseSvd(n_columns, columns, np.eye(len(columns), n_columns, dtype=np.float32))
    usable = rows.map(_usable)
    sizes = usable.map(_entries).gather()
    if not sizes.any():
        raise DalError("the sparse matrix holds no finite value but 0")
    sample = sparse.vstack(sample_pieces(usable, sizes, SAMPLE_ENTRIES, getitem), format="csr")
    # Every row gets the same say in the fit, so that a wild one cannot turn the axes.
    largest = np.maximum.reduceat(np.abs(sample.data), sample.indptr[:-1])
    sample.data /= np.repeat(largest, np.diff(sample.indptr))
    columns = Columns.commonest(sample.indices)
    sample = unit_sparse_rows(sample)
    loadings = fit_loadings(columns.matrix(sample.data, sample.indices, sample.indptr))
    return SparseSvd(n_columns, columns, loadings)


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
        values = rows.data.astype(np.float32)
    return fitted.columns.matrix(values, rows.indices, rows.indptr) @ fitted.loadings
