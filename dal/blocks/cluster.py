"""Starts a local cluster or joins the user's, and checks its workers before any work starts."""

import asyncio
import atexit
import gc
import json
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from numbers import Integral
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from dal import __version__, progress
from dal.blocks.run import current_client
from dal.errors import ClusterError, DalError, listed

# How long a scheduler may take to answer, and then its first worker to join.
PATIENCE_SECONDS = 10.0
# A worker needs this much to load its libraries and hold one block.
LEAST_MEMORY = 250_000_000


@contextmanager
def connected(
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    memory_limit: str | int | None = None,
) -> Iterator[None]:
    """Run the work inside on the cluster named, else on the current client, else on threads."""
    if sum(choice is not None for choice in (scheduler, scheduler_file, workers)) > 1:
        raise DalError("give only one of --scheduler, --scheduler-file and --workers")
    if memory_limit is not None and workers is None:
        raise DalError("--memory-limit is the limit of each local worker, so it needs --workers")
    if scheduler_file is not None:
        scheduler = _address_in(scheduler_file)
    with ExitStack() as stack:
        if workers is not None:
            stack.enter_context(_local_client(workers, memory_limit))
        elif scheduler is not None:
            stack.enter_context(_remote_client(scheduler))
        if client := current_client():
            stack.enter_context(_failures_explained(client))
            _check_versions(client)
        yield


def check_workers_see(exists: Callable[[], bool], what: str) -> None:
    """Refuse a cluster on which some worker finds no file. `what` names it for the user."""
    if client := current_client():
        answers = _ask_workers(client, _call, exists)
        if blind := {worker: seen for worker, seen in answers.items() if seen is not True}:
            shared = "they must all have it at the same path, or on the same S3 endpoint"
            cause = next(filter(None, blind.values()), shared)
            raise ClusterError(f"{what} cannot be seen by the workers {listed(blind)}; {cause}")


async def _call(function: Callable[[], bool]) -> bool | str:
    """A worker whose event loop waited for a slow store would miss its heartbeats."""
    try:
        return await asyncio.to_thread(function)
    except OSError as error:
        return str(error)


def _ask_workers(client: Any, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """Without those that are cut off or have just died: the scheduler is about to drop them."""
    answers = client.run(function, *arguments, on_error="return")
    return {worker: said for worker, said in answers.items() if not isinstance(said, OSError)}


def _address_in(scheduler_file: str | os.PathLike[str]) -> str:
    # Dask itself would wait for ever for a file that is not there.
    try:
        return json.loads(Path(scheduler_file).read_bytes())["address"]
    except FileNotFoundError:
        raise ClusterError(f"the scheduler file {scheduler_file} does not exist") from None
    except (ValueError, KeyError, TypeError):
        raise ClusterError(f"{scheduler_file} is not a file written by dask scheduler") from None


def _bytes_each(memory_limit: str | int | None) -> str | int:
    if memory_limit is None:
        return "auto"
    try:
        limit = parse_bytes(memory_limit)
    except ValueError:
        raise DalError(f"--memory-limit must be a size like 4GB, not {memory_limit!r}") from None
    if limit < LEAST_MEMORY:
        raise DalError(f"--memory-limit {memory_limit} is too small: a worker needs at least 250MB")
    return limit


@contextmanager
def _local_client(workers: int, memory_limit: str | int | None) -> Iterator[None]:
    if not isinstance(workers, Integral) or workers < 1:
        raise DalError(f"--workers must be a whole number from 1, not {workers!r}")
    limit = _bytes_each(memory_limit)
    from distributed import Client, LocalCluster

    # Dask always opens HTTP ports, outside TLS. With no routes they have nothing to serve.
    no_http = {f"distributed.{node}.http.routes": [] for node in ("scheduler", "worker")}
    with dask.config.set(no_http), ExitStack() as stack:
        with progress.stage("Starting the workers"):
            cluster = LocalCluster(
                n_workers=int(workers),
                threads_per_worker=max(1, CPU_COUNT // int(workers)),
                memory_limit=limit,
                host="127.0.0.1",
                security=True,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            client = stack.enter_context(Client(stack.enter_context(cluster)))
            # Or each would spend half a second on its libraries' objects when it is stopped.
            _ask_workers(client, atexit.register, gc.freeze)
        with client.as_current():
            yield


@contextmanager
def _remote_client(address: str) -> Iterator[None]:
    from distributed import Client

    try:
        client = Client(address, timeout=PATIENCE_SECONDS)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = error.__cause__ or error
        raise ClusterError(f"cannot reach the scheduler at {address}: {cause}") from None
    with client, client.as_current():
        yield


@contextmanager
def _failures_explained(client: Any) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError, FuturesCancelledError
    from distributed.comm import CommClosedError

    try:
        with warnings.catch_warnings():
            # Values travel in the graph on purpose: scattered ones would die with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    except KilledWorker as error:
        raise ClusterError(
            "workers kept dying on one task, most likely for want of memory"
        ) from error
    except Exception as error:
        # Once the client has noticed the loss, work falls to threads that lack the workers' data.
        lost = isinstance(error, CommClosedError | FutureCancelledError | FuturesCancelledError)
        if lost or client.status != "running":
            raise ClusterError("the connection to the cluster was lost; run this again") from error
        raise


def _check_versions(client: Any) -> None:
    # A nested function travels by value, so it also runs on a worker that lacks dal.
    def installed_version() -> str | None:
        try:
            return __import__("dal").__version__
        except (ImportError, AttributeError):
            return None

    with suppress(TimeoutError):
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    versions = _ask_workers(client, installed_version)
    if not versions:
        raise ClusterError(f"the cluster at {client.scheduler.address} has no workers")
    if lacking := [worker for worker, version in versions.items() if version is None]:
        raise ClusterError(f"dal is not installed on the workers {listed(lacking)}")
    if others := {worker: v for worker, v in versions.items() if v != __version__}:
        found = ", ".join(sorted(set(map(str, others.values()))))
        raise ClusterError(
            f"this is dal {__version__}, but the workers {listed(others)} run {found}"
        )
