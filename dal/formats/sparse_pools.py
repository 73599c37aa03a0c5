"""Pools that are SciPy sparse matrices. They are held in memory, and never made dense."""

from typing import Any

from dal.blocks import Blocks, even_sizes, spans
from dal.blocks.sizes import BLOCK_ROWS
from dal.errors import DalError
from dal.formats.pool import Pool, check_shape

_BLOCK_VALUES = 4 << 20


def from_sparse(matrix: Any, source: object) -> Pool:
    from scipy.sparse import csr_array

    check_shape((matrix.shape[0], *(min(1, extent) for extent in matrix.shape[1:])), source)
    if matrix.dtype.kind not in "biuf":
        raise DalError(f"{source} holds values of type {matrix.dtype}; a pool holds real numbers")
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # SciPy would follow an index that is out of range
    matrix = csr_array(matrix)
    n_rows, n_columns = matrix.shape
    most = min(BLOCK_ROWS, max(256, _BLOCK_VALUES * n_rows // max(1, matrix.nnz)))
    sizes = even_sizes(n_rows, most)
    return Pool(Blocks.load(matrix.__getitem__, spans(sizes), sizes), n_columns, kind="sparse")
