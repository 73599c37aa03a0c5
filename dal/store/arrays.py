"""Zarr arrays that are written once, and that never read as zeros when a chunk is damaged."""

import zlib
from functools import partial
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec
from zarr.storage import LocalStore, WrapperStore

from dal.blocks import Blocks, even_sizes
from dal.errors import DamagedError
from dal.store.folder import Folder

CHUNK_BYTES = 8 << 20
# The name under which a block that is a bare array is stored.
ROWS = "rows"

# What a manifest keeps of some arrays: for each name, the checksum of its zarr metadata.
Spec = dict[str, int]


class _StrictStore(WrapperStore[LocalStore]):
    """Zarr would read a missing chunk as the fill value."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        found = await super().get(key, prototype, byte_range)
        if found is None and key.startswith("c/"):
            raise DamagedError(f"{self._store.root}/{key}", "the chunk is missing")
        return found


def write_arrays(folder: Folder, arrays: dict[str, np.ndarray]) -> Spec:
    """Store numeric arrays of one or more dimensions, each as the zarr array `folder/name`."""
    return {name: _write(folder / name, array) for name, array in arrays.items()}


def read_arrays(folder: Folder, spec: Spec) -> dict[str, np.ndarray]:
    """The arrays that `spec` names."""
    return {name: _read(folder / name, checksum) for name, checksum in spec.items()}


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


def _write(folder: Folder, array: np.ndarray) -> int:
    row_shape = tuple(max(1, extent) for extent in array.shape[1:])
    most_rows = max(1, CHUNK_BYTES // (array.itemsize * int(np.prod(row_shape))))
    zarr.create_array(
        LocalStore(folder.path),
        data=array,
        chunks=(max(1, even_sizes(len(array), most_rows)[0]), *row_shape),
        compressors=[Crc32cCodec()],
        config={"write_empty_chunks": True},
        overwrite=True,  # a task that lost its worker runs again
    )
    return _metadata_checksum(folder)


def _read(folder: Folder, checksum: int) -> np.ndarray:
    try:
        if _metadata_checksum(folder) != checksum:
            raise ValueError("its zarr.json has changed")
        store = _StrictStore(LocalStore(folder.path, read_only=True))
        return np.asarray(zarr.open_array(store, zarr_format=3, mode="r")[...])
    except DamagedError:
        raise
    except FileNotFoundError:
        raise DamagedError(folder.path, "the array is missing") from None
    except ValueError as error:
        cause = "a chunk fails its checksum" if "checksum" in str(error) else str(error)
        raise DamagedError(folder.path, cause) from None


def _metadata_checksum(folder: Folder) -> int:
    return zlib.crc32(folder.files.cat_file((folder / "zarr.json").path))
