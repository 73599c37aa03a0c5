"""Pools that are zarr arrays, alone or in a group."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from dal.blocks import block_rows
from dal.formats.array_pools import (
    check_array,
    choose_array,
    from_raw_file,
    from_slices,
    read_column,
    with_columns,
)
from dal.formats.columns import Wanted
from dal.formats.paths import reading
from dal.formats.pool import Pool


def from_zarr(node: Any, wanted: Wanted, scratch: Path, source: object) -> Pool:
    if hasattr(node, "shape"):
        wanted.refuse_names(source)
        return from_zarr_array(node, scratch, source)
    arrays = {name: m for name, m in node.members(max_depth=None) if hasattr(m, "shape")}
    name = choose_array({n: arrays[n].shape for n in sorted(arrays)}, wanted, source)
    pool = replace(from_zarr_array(arrays[name], scratch, source), columns=[name])
    columns = {other: partial(read_column, arrays, other) for other in sorted(arrays)}
    return with_columns(pool, columns, wanted, source, "array")


def from_zarr_array(array: Any, scratch: Path, source: object) -> Pool:
    check_array(array.shape, array.dtype, source)
    read = partial(_zarr_region, array, source)
    most, (height, width) = block_rows(array.shape[1]), array.chunks
    if min(height, array.shape[0]) <= most:
        return from_slices(
            read, array.shape, _steps(array.shape[0], most // height * height or most)
        )
    # Every block would decode the same tall chunks again, so they are decoded once, to disk.
    copy = np.memmap(scratch / "rows", array.dtype, "w+", shape=array.shape)
    for region in product(_steps(array.shape[0], height), _steps(array.shape[1], width)):
        copy[region] = read(region)
    return from_raw_file(scratch / "rows", array.shape, array.dtype)


def _zarr_region(array: Any, source: object, region: Any) -> np.ndarray:
    with reading(source, RuntimeError):
        return array[region]


def _steps(count: int, step: int) -> list[slice]:
    return [slice(start, min(count, start + step)) for start in range(0, count, step)]
