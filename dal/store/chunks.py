"""One zarr 3 array: raw little-endian chunks of whole rows, each followed by its CRC-32C.

The zarr library would read a missing chunk as zeros, and spends milliseconds on each array.
"""

import json
from math import prod
from typing import Any, TypedDict

import google_crc32c
import numpy as np

from dal.errors import DamagedError
from dal.store.folder import Folder

CHUNK_BYTES = 8 << 20
METADATA = "zarr.json"


class Form(TypedDict):
    """What a record keeps of an array. It spares a reader the request for `zarr.json`."""

    shape: list[int]
    dtype: str
    chunk_rows: int


def write_array(folder: Folder, array: np.ndarray) -> Form:
    if array.dtype.kind not in "biuf":
        raise TypeError(f"only numbers can be stored, and not {array.dtype}")
    n_chunks = max(1, -(-array.nbytes // CHUNK_BYTES))
    rows = max(1, -(-len(array) // n_chunks))
    form: Form = {"shape": list(array.shape), "dtype": array.dtype.name, "chunk_rows": rows}
    data = np.ascontiguousarray(array, _dtype(form)).reshape(-1).view(np.uint8)
    files, size = folder.files, _chunk_bytes(form)

    def write(path: str, start: int) -> None:
        chunk = data[start : start + size]
        padding = bytes(size - len(chunk))
        files.put(path, chunk.data, padding, _checksum(chunk, padding))

    folder.put(METADATA, _metadata(form))
    files.each(write, *_chunks(folder, form))
    return form


def read_array(folder: Folder, form: Form) -> np.ndarray:
    (paths, starts), files, size = _chunks(folder, form), folder.files, _chunk_bytes(form)
    data = np.empty(len(paths) * size, np.uint8)

    def read(path: str, start: int) -> None:
        chunk = data[start : start + size]
        try:
            stored = files.get_into(path, chunk.data)
        except FileNotFoundError:
            raise DamagedError(path, "the chunk is missing") from None
        if stored != _checksum(chunk):
            raise DamagedError(path, "the chunk fails its checksum")

    files.each(read, paths, starts)
    return data.view(_dtype(form))[: prod(form["shape"])].reshape(form["shape"])


def row_checksums(rows: np.ndarray) -> np.ndarray:
    """Of rows of 4-byte numbers. The factors are odd, so any change to one number shows."""
    factors = np.arange(1, 2 * rows.shape[1], 2, dtype=np.uint32) * np.uint32(0x9E3779B1)
    return np.einsum("ij,j->i", np.ascontiguousarray(rows).view(np.uint32), factors)


def read_rows(folder: Folder, form: Form, rows: np.ndarray, checksums: np.ndarray) -> np.ndarray:
    """A few rows, without the rest of their chunks. `checksums` are their `row_checksums`."""
    found, paths = np.empty((len(rows), form["shape"][1]), _dtype(form)), _chunks(folder, form)[0]
    (chunks, within), size = np.divmod(rows, form["chunk_rows"]), found[:1].nbytes

    def read(chunk: int) -> None:
        own = chunks == chunk
        ranges = [(row * size, row * size + size) for row in within[own].tolist()]
        try:
            data = b"".join(folder.files.get_ranges(paths[chunk], ranges))
        except FileNotFoundError:
            raise DamagedError(paths[chunk], "the chunk is missing") from None
        found[own] = np.frombuffer(data.ljust(len(ranges) * size), found.dtype).reshape(
            len(ranges), -1
        )
        if (row_checksums(found[own]) != checksums[own]).any():
            raise DamagedError(paths[chunk], "a row fails its checksum")

    folder.files.each(read, np.unique(chunks))
    return found


def check_metadata(folder: Folder, form: Form) -> None:
    """Only other programs read it."""
    try:
        if folder.get(METADATA) != _metadata(form):
            raise DamagedError((folder / METADATA).path, "it has changed")
    except FileNotFoundError:
        raise DamagedError((folder / METADATA).path, "the file is missing") from None


def _dtype(form: Form) -> np.dtype[Any]:
    return np.dtype(form["dtype"]).newbyteorder("<")


def _chunk_bytes(form: Form) -> int:
    return form["chunk_rows"] * prod(form["shape"][1:]) * _dtype(form).itemsize


def _chunks(folder: Folder, form: Form) -> tuple[list[str], list[int]]:
    """The path of each chunk, and its offset in the array's bytes."""
    shape, size = form["shape"], _chunk_bytes(form)
    indices = range(-(-shape[0] // form["chunk_rows"]) if size else 0)
    paths = [f"{folder.path}/c/{index}{'/0' * (len(shape) - 1)}" for index in indices]
    return paths, [index * size for index in indices]


def _checksum(chunk: np.ndarray, padding: bytes = b"") -> bytes:
    return google_crc32c.extend(google_crc32c.value(chunk), padding).to_bytes(4, "little")


def _metadata(form: Form) -> bytes:
    chunk_shape = [form["chunk_rows"], *(max(1, extent) for extent in form["shape"][1:])]
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": form["shape"],
        "data_type": form["dtype"],
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": False if form["dtype"] == "bool" else 0,
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}],
    }
    return json.dumps(metadata).encode()
