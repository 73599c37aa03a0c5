"""Zarr arrays that are written once. Zarr loads only for a command that needs one."""

from functools import partial
from typing import Any

import numpy as np

from dal.blocks import Blocks
from dal.store.folder import Folder

# The name under which a block that is a bare array is stored.
ROWS = "rows"

# What a manifest keeps of some arrays: for each name, the checksum of its zarr metadata.
Spec = dict[str, int]


def write_arrays(folder: Folder, arrays: dict[str, np.ndarray]) -> Spec:
    """Store numeric arrays of one or more dimensions, each as the zarr array `folder/name`."""
    from dal.store.chunks import write_array

    return {name: write_array(folder / name, array) for name, array in arrays.items()}


def read_arrays(folder: Folder, spec: Spec) -> dict[str, np.ndarray]:
    """The arrays that `spec` names."""
    from dal.store.chunks import read_array

    return {name: read_array(folder / name, checksum) for name, checksum in spec.items()}


def write_blocks(folder: Folder, blocks: Blocks) -> list[dict[str, Any]]:
    """Have each block, an array or a dict of arrays, stored by the task that computes it.

    Returns the record from which `read_blocks` reads them.
    """
    places = blocks.each(folder / str(index) for index in range(len(blocks)))
    specs = blocks.map(_write_block, places).compute()
    return [{"rows": int(n), "arrays": spec} for n, spec in zip(blocks.sizes, specs, strict=True)]


def read_blocks(folder: Folder, record: list[dict[str, Any]]) -> Blocks:
    places = [(str(index), block["arrays"]) for index, block in enumerate(record)]
    return Blocks.load(partial(_read_block, folder), places, [block["rows"] for block in record])


def _write_block(block: np.ndarray | dict[str, np.ndarray], folder: Folder) -> Spec:
    return write_arrays(folder, block if isinstance(block, dict) else {ROWS: block})


def _read_block(folder: Folder, place: tuple[str, Spec]) -> Any:
    arrays = read_arrays(folder / place[0], place[1])
    return arrays[ROWS] if list(arrays) == [ROWS] else arrays
