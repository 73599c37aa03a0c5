"""One zarr array, which never reads as zeros when a chunk is damaged."""

import zlib
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec
from zarr.storage import LocalStore, WrapperStore

from dal.blocks import even_sizes
from dal.errors import DamagedError
from dal.store.folder import Folder

CHUNK_BYTES = 8 << 20


class _StrictStore(WrapperStore[LocalStore]):
    """Zarr would read a missing chunk as the fill value."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        found = await super().get(key, prototype, byte_range)
        if found is None and key.startswith("c/"):
            raise DamagedError(f"{self._store.root}/{key}", "the chunk is missing")
        return found


def write_array(folder: Folder, array: np.ndarray) -> int:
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


def read_array(folder: Folder, checksum: int) -> np.ndarray:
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
