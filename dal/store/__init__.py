"""Checksummed zarr arrays and atomically published records, by path or URL."""

from dal.store.arrays import Spec, read_arrays, read_blocks, write_arrays, write_blocks
from dal.store.folder import Folder
from dal.store.s3 import StoreError

__all__ = [
    "Folder",
    "Spec",
    "StoreError",
    "read_arrays",
    "read_blocks",
    "write_arrays",
    "write_blocks",
]
