"""A pool inside an AnnData zarr store: an embedding in `obsm`, or else the matrix `X`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dal.errors import DalError, listed
from dal.formats.array_pools import as_column, with_columns
from dal.formats.columns import Wanted, find_column
from dal.formats.pool import Pool
from dal.formats.sparse_pools import from_sparse
from dal.formats.zarr_pools import from_zarr_array

_ENCODING = "encoding-type"
_SPARSE = ("csr_matrix", "csc_matrix")


def is_anndata(node: Any) -> bool:
    return node.attrs.get(_ENCODING) == "anndata"


def from_anndata(store: Any, wanted: Wanted, scratch: Path, source: object) -> Pool:
    name, node = _matrix(store, wanted, source)
    if hasattr(node, "shape"):
        pool = from_zarr_array(node, scratch, source)
    else:
        pool = from_sparse(_sparse(node), source)
    obs = store["obs"]
    columns = {name: partial(_column, member) for name, member in obs.members()}
    wanted = replace(wanted, id_column=wanted.id_column or obs.attrs["_index"])
    return with_columns(replace(pool, columns=[name]), columns, wanted, source, "obs column")


def _matrix(store: Any, wanted: Wanted, source: object) -> tuple[str, Any]:
    embeddings = dict(sorted(store["obsm"].members())) if "obsm" in store else {}
    embeddings = {
        name: node
        for name, node in embeddings.items()
        if hasattr(node, "shape") or node.attrs.get(_ENCODING) in _SPARSE
    }
    matrices = embeddings | ({"X": store["X"]} if "X" in store else {})
    given = [name.removeprefix("obsm/") for name in wanted.features or embeddings or ["X"]]
    if len(given) > 1:
        raise DalError(f"{source} holds the arrays {listed(matrices)}; choose one with --features")
    name = find_column(given[0], list(matrices), source, "array")
    return name, matrices[name]


def _sparse(node: Any) -> Any:
    import scipy.sparse

    parts = tuple(node[name][:] for name in ("data", "indices", "indptr"))
    by_row = node.attrs[_ENCODING] == "csr_matrix"
    kind = scipy.sparse.csr_array if by_row else scipy.sparse.csc_array
    return kind(parts, shape=tuple(node.attrs["shape"]))


def _column(node: Any) -> pa.Array:
    if hasattr(node, "shape"):
        return as_column(node[:])
    if "codes" in node:
        codes = node["codes"][:].astype(np.int64)
        return _column(node["categories"]).take(pa.array(codes, mask=codes < 0))
    places = pa.array(np.arange(node["mask"].shape[0]), mask=node["mask"][:])
    return as_column(node["values"][:]).take(places)
