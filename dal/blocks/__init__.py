"""Thin helpers over Dask: rows in blocks, and where their tasks run."""

from dal.blocks.collection import Blocks, in_parallel, persisted
from dal.blocks.draws import uniform
from dal.blocks.exchange import HeldMail, Mail, Parcel, Routes, addressed, by_owner
from dal.blocks.inbox import Inbox
from dal.blocks.one_task import a_task_each, column_shares, in_one_task
from dal.blocks.run import current_client, in_this_process, one_blas_thread
from dal.blocks.sizes import (
    block_rows,
    even_sizes,
    even_spans,
    evenly_spaced,
    per_wave,
    shard_sizes,
    spans,
    strips,
    waves,
)

__all__ = [
    "Blocks",
    "HeldMail",
    "Inbox",
    "Mail",
    "Parcel",
    "Routes",
    "a_task_each",
    "addressed",
    "block_rows",
    "by_owner",
    "column_shares",
    "current_client",
    "even_sizes",
    "even_spans",
    "evenly_spaced",
    "in_one_task",
    "in_parallel",
    "in_this_process",
    "one_blas_thread",
    "per_wave",
    "persisted",
    "shard_sizes",
    "spans",
    "strips",
    "uniform",
    "waves",
]
