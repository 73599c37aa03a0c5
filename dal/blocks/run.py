"""Runs a task graph on the current Dask client, or else on Dask's threads."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import dask.local
import dask.threaded
import numpy as np
from dask.task_spec import DataNode
from threadpoolctl import ThreadpoolController

from dal import progress
from dal.blocks.fusion import Graph, fused
from dal.blocks.placement import annotations, seats

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
# A client rests 10 ms after each message, and the next graph would wait behind a release.
SEND_INTERVAL = 0.0005

_local_scheduler: ContextVar[Callable[..., Any] | None] = ContextVar("scheduler", default=None)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it loads a second BLAS, which must be found too)

    return ThreadpoolController()


@cache
def _keep_temporaries_mapped() -> None:
    """Dask's nanny has glibc return each freed 64 KiB; the page faults halve a kernel's speed.

    Blocks are still returned: freed ones would stay in the heap, and make the worker spill.
    """
    if sys.platform == "linux" and "MALLOC_TRIM_THRESHOLD_" in os.environ:
        set_option = getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)
        set_option(M_MMAP_THRESHOLD, 4 << 20)
        set_option(M_TRIM_THRESHOLD, 64 << 20)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS sums in an order that depends on its thread count, which must not change a result."""
    with _thread_pools().limit(limits=1):
        yield


@contextmanager
def in_this_process(threads: bool = True) -> Iterator[None]:
    """Keep the work inside off the cluster, such as reading a file that only this host has."""
    # Inside a task, the work stays on that task's thread.
    threaded = _local_scheduler.get() or dask.threaded.get
    token = _local_scheduler.set(threaded if threads else dask.local.get_sync)
    try:
        yield
    finally:
        _local_scheduler.reset(token)


def current_client() -> Any:
    """The `distributed.Client` that work goes to, or None."""
    if _local_scheduler.get() or "distributed" not in sys.modules:
        return None
    try:
        client = sys.modules["distributed"].Client.current()
    except ValueError:
        return None
    # A client whose cluster failed to start is still the current one, and would never answer.
    return client if client.status == "running" else None


def call(function: Callable[..., Any], *args: Any) -> Any:
    """The body of every task. Blocks that it computes in turn stay on its own thread."""
    # Not lifted afterwards: the limit may be process-wide, and other tasks may still be running.
    _thread_pools().limit(limits=1)
    _keep_temporaries_mapped()
    with in_this_process(threads=False), progress.listening(None):
        return function(*map(_aligned, args))


def _aligned(arg: Any) -> Any:
    """An array that came over the network may not be, and NumPy then sums in another order."""
    return arg.copy("K") if isinstance(arg, np.ndarray) and not arg.flags.aligned else arg


@one_blas_thread()
def compute(graph: Graph, keys: list[Any]) -> list[Any]:
    if client := current_client():
        return client.gather(_finished(client, graph, keys))

    def after_task(key: Any, result: Any, graph: Graph, state: Any, worker: Any) -> None:
        done = len(state["finished"])
        progress.report(done, done + sum(len(state[s]) for s in ("ready", "waiting", "running")))

    get = _local_scheduler.get() or dask.threaded.get
    return list(get(fused(graph, keys), keys, callbacks=[(None, None, None, after_task, None)]))


@one_blas_thread()
def persist(graph: Graph, keys: list[Any]) -> Graph:
    """A graph of the finished values of `keys`, which stay where they were computed."""
    if client := current_client():
        return dict(zip(keys, _finished(client, graph, keys), strict=True))
    return {k: DataNode(k, value) for k, value in zip(keys, compute(graph, keys), strict=True)}


def _finished(client: Any, graph: Graph, keys: list[Any]) -> list[Any]:
    from distributed import Future, as_completed

    futures = [graph[key] for key in keys]
    if all(isinstance(future, Future) for future in futures):
        return futures
    graph = fused(graph, keys)
    client.scheduler_comm.interval = SEND_INTERVAL
    with dask.annotate(**annotations(graph, seats(client))):
        futures = client.get(graph, keys, sync=False)
    for done, future in enumerate(as_completed(futures), start=1):
        if future.status != "finished":
            future.result()
        progress.report(done, len(futures))
    return list(futures)
