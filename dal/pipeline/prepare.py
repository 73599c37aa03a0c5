"""From a user's pool to the rows that every algorithm works on."""

import warnings

import numpy as np

from dal.blocks import Blocks, block_rows, even_sizes
from dal.errors import DalWarning
from dal.formats import Pool
from dal.graph import Scaling, fit_scaling


def prepare(pool: Pool, metric: str = "euclidean", scale: str = "auto") -> tuple[Blocks, Scaling]:
    """Lazy float32 rows, in blocks that do not depend on how the source was chunked."""
    scaling = fit_scaling(pool.rows, pool.n_columns, metric, scale)
    if metric == "cosine" and len(zeros := np.flatnonzero(pool.rows.map(_is_zero).gather())):
        message = (
            f"rows of zeros have no direction, so they count as copies: {pool.name_rows(zeros)}"
        )
        warnings.warn(message, DalWarning, stacklevel=2)
    sizes = even_sizes(pool.rows.n_rows, block_rows(pool.n_columns))
    return pool.rows.map(scaling.apply).resized(sizes), scaling


def _is_zero(rows: np.ndarray) -> np.ndarray:
    return np.count_nonzero(rows, axis=1) == 0
