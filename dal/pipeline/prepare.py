"""From a user's pool to the rows that every algorithm works on."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dal.blocks import Blocks, in_this_process
from dal.errors import DalWarning
from dal.formats import Pool
from dal.formats.invalid import checked
from dal.graph import Scaling, fit_scaling

if TYPE_CHECKING:
    from dal.features import Featuriser


def prepare(pool: Pool, metric: str = "euclidean", scale: str = "auto") -> tuple[Blocks, Scaling]:
    """Lazy float32 rows, and the scaling that was fitted to make them."""
    scaling = fit_scaling(pool.rows, pool.n_columns, metric, scale)
    return _scaled(pool, scaling), scaling


def prepare_more(scaling: Scaling, featuriser: "Featuriser | None", pool: Pool) -> Blocks:
    """Later rows, through what was fitted to the first."""
    if featuriser:
        with in_this_process():  # the workers may not see the source
            given = pool.rows.persist()
        rows, n_columns = featuriser.transform(given).persist(), featuriser.n_columns
        dense = replace(pool, rows=rows, n_columns=n_columns, kind="dense", local=False)
        pool = checked(dense, "the new pool")
    return _scaled(pool, scaling)


def _scaled(pool: Pool, scaling: Scaling) -> Blocks:
    if scaling.metric == "cosine" and len(
        zeros := np.flatnonzero(pool.rows.map(_is_zero).gather())
    ):
        message = (
            f"rows of zeros have no direction, so they count as copies: {pool.name_rows(zeros)}"
        )
        warnings.warn(message, DalWarning, stacklevel=2)
    return scaling.of_blocks(pool.rows)


def _is_zero(rows: np.ndarray) -> np.ndarray:
    return np.count_nonzero(rows, axis=1) == 0
