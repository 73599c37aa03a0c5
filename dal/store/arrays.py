"""Zarr arrays that are written once."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dal.blocks import Blocks
from dal.store.chunks import Form, read_array, read_rows, row_checksums, write_array
from dal.store.folder import Folder

# The name under which a block that is a bare array is stored.
ROWS, CHECKSUMS = "rows", "row-checksums"
# For more of a block's rows than this, reading all of them is as quick.
PICKED_SHARE = 0.01

# What a manifest keeps of some arrays: their names and forms.
Spec = dict[str, Form]


def write_arrays(folder: Folder, arrays: dict[str, np.ndarray]) -> Spec:
    """Store numeric arrays of one or more dimensions, each as the zarr array `folder/name`."""
    forms = folder.files.each(write_array, [folder / name for name in arrays], arrays.values())
    return dict(zip(arrays, forms, strict=True))


def read_arrays(folder: Folder, spec: Spec) -> dict[str, np.ndarray]:
    """The arrays that `spec` names."""
    arrays = folder.files.each(read_array, [folder / name for name in spec], spec.values())
    return dict(zip(spec, arrays, strict=True))


def write_blocks(folder: Folder, blocks: Blocks, pickable: bool = False) -> list[dict[str, Any]]:
    """Have each block, an array or a dict of arrays, stored by the task that computes it.

    Returns the record from which `read_blocks` reads them. Single rows can be read from blocks
    that are `pickable`: matrices of float32, which get a checksum for each row.
    """
    places = blocks.each(folder / str(index) for index in range(len(blocks)))
    specs = blocks.map(_write_block, places, pickable).compute()
    return [{"rows": int(n), "arrays": spec} for n, spec in zip(blocks.sizes, specs, strict=True)]


def read_blocks(folder: Folder, record: list[dict[str, Any]]) -> Blocks:
    return read_chain({folder: record})


def read_chain(records: dict[Folder, list[dict[str, Any]]]) -> Blocks:
    """The blocks of several folders, one after the other."""
    places = [(f / str(i), block["arrays"]) for f in records for i, block in enumerate(records[f])]
    sizes = [block["rows"] for record in records.values() for block in record]
    blocks = Blocks.load(_read_block, places, sizes)
    if all(CHECKSUMS in spec for _, spec in places):
        return replace(blocks, pick=partial(blocks.each(places).map, _pick))
    return blocks


def _write_block(block: np.ndarray | dict[str, np.ndarray], folder: Folder, pickable: bool) -> Spec:
    if isinstance(block, dict):
        return write_arrays(folder, block)
    return write_arrays(
        folder, {ROWS: block} | ({CHECKSUMS: row_checksums(block)} if pickable else {})
    )


def _read_block(place: tuple[Folder, Spec]) -> Any:
    folder, spec = place
    return read_array(folder / ROWS, spec[ROWS]) if ROWS in spec else read_arrays(folder, spec)


def _pick(place: tuple[Folder, Spec], rows: np.ndarray) -> np.ndarray:
    folder, spec = place
    if len(rows) > PICKED_SHARE * spec[ROWS]["shape"][0]:
        return _read_block(place)[rows]
    checksums = read_array(folder / CHECKSUMS, spec[CHECKSUMS])
    return read_rows(folder / ROWS, spec[ROWS], rows, checksums[rows])
