"""Gives a pool of texts or of sparse rows its dense features, computing them once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dal import progress
from dal.blocks import Blocks, current_client, in_this_process
from dal.errors import DalError
from dal.formats import Pool
from dal.formats.invalid import checked
from dal.store.scratch import scratch_folder

if TYPE_CHECKING:
    from dal.features import Featuriser


@contextmanager
def featurised(
    pool: Pool, encoder: str | None, scale: str
) -> Iterator[tuple[Pool, "Featuriser | None"]]:
    """The pool with dense rows, which last until the block ends, and what made them."""
    if encoder is not None and pool.kind != "text":
        raise DalError("--encoder embeds texts, so it needs --text to name their column")
    if pool.kind == "dense":
        yield pool, None
        return
    on_cluster = current_client() is not None
    given = _on_the_workers(pool.rows) if on_cluster else pool.rows
    featuriser = _fit(pool, given, encoder, scale)
    with scratch_folder() as scratch:
        with progress.stage("Computing the features"):
            rows = featuriser.transform(given)
            rows = rows.persist() if on_cluster else _on_disk(rows, scratch)
        n_columns = featuriser.n_columns
        dense = replace(pool, rows=rows, n_columns=n_columns, kind="dense", local=not on_cluster)
        # Sparse values beyond float32's range become infinite.
        yield (checked(dense, "the pool") if pool.kind == "sparse" else dense), featuriser


def scale_for(pool: Pool, dense: Pool, scale: str) -> str:
    """Components and embeddings have one unit, whatever their spreads suggest."""
    own_columns = pool.kind != "text" and dense.n_columns == pool.n_columns
    return "none" if scale == "auto" and not own_columns else scale


def _fit(pool: Pool, rows: Blocks, encoder: str | None, scale: str) -> "Featuriser":
    from dal.features import fit_sparse, fit_text

    with progress.stage("Fitting the features"):
        if pool.kind == "text":
            return fit_text(rows, encoder)
        return fit_sparse(rows, pool.n_columns, rescale=scale != "none")


def _on_the_workers(rows: Blocks) -> Blocks:
    with in_this_process():  # the workers may not see the source
        rows = rows.persist()
    return rows.persist()


def _on_disk(rows: Blocks, folder: Path) -> Blocks:
    paths = [folder / f"{index}.npy" for index in range(len(rows))]
    rows.each(paths).map(np.save, rows).compute()
    return Blocks.load(partial(np.load, mmap_mode="r"), paths, rows.sizes)
