"""A TLS cluster on loopback that loses a worker or its scheduler, or is visited by a stranger."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Scheduler, Security, Worker

from scripts.faulting.runs import CONFIG, PROCESSES, Run, Site

# Enough for several blocks, so that each worker holds some.
ROWS = 16_000
STAGES = ("Finding neighbours", "Propagating labels", "Selecting the batch")
TLS = "distributed.comm.tls"


def _node(role: str, file: Path, settings: dict[str, Any]) -> None:
    async def serve() -> None:
        where = {
            "host": "127.0.0.1",
            "protocol": "tls",
            "dashboard_address": "127.0.0.1:0",
            "scheduler_file": str(file),
        }
        node = Scheduler(port=0, **where) if role == "scheduler" else Worker(nthreads=1, **where)
        async with node:
            await node.finished()

    logging.disable(logging.CRITICAL)
    no_http = {f"distributed.{node}.http.routes": [] for node in ("scheduler", "worker")}
    dask.config.set(settings | no_http | {"temporary-directory": str(file.parent)})
    asyncio.run(serve())


class Cluster:
    def __init__(self, folder: Path) -> None:
        security, self.file = Security.temporary(), folder / "scheduler.json"
        certificate, key = folder / "cluster.pem", folder / "cluster.key"
        certificate.write_text(security.tls_ca_file)
        key.touch(0o600)
        key.write_text(security.tls_client_key)
        self.trust = {
            "distributed.comm.require-encryption": True,
            f"{TLS}.ca-file": str(certificate),
        }
        pair = {"cert": str(certificate), "key": str(key)}
        roles = ("scheduler", "worker", "client")
        self.settings = self.trust | {f"{TLS}.{role}": pair for role in roles}
        self.nodes: list[Any] = []

    def add(self, role: str) -> None:
        self.nodes.append(PROCESSES.Process(target=_node, args=(role, self.file, self.settings)))
        self.nodes[-1].start()

    def wait_for(self, workers: int) -> None:
        while not self.file.exists():  # Dask would wait for ever
            assert self.nodes[0].is_alive(), "the scheduler did not start"
            time.sleep(0.05)
        with dask.config.set(self.settings), Client(scheduler_file=str(self.file)) as client:
            assert client.scheduler.address.startswith("tls://127.0.0.1:")
            client.wait_for_workers(workers, timeout=60)

    def night(self, site: Site, settings: Any = None) -> Run:
        site.config.write_text(f"{CONFIG}[cluster]\nscheduler_file = '{self.file}'")
        return Run(*site.command("nightly"), settings=settings or self.settings)


@contextmanager
def running(folder: Path, workers: int = 2) -> Iterator[Cluster]:
    cluster = Cluster(folder)
    cluster.file.unlink(missing_ok=True)
    try:
        for role in ["scheduler", *["worker"] * workers]:
            cluster.add(role)
        cluster.wait_for(workers)
        yield cluster
    finally:
        for node in cluster.nodes:
            node.kill()
            node.join()


def _kill_in(stage: str, run: Run, node: Any) -> None:
    assert any(line.get("stage") == stage for line in run.events()), run.said
    time.sleep(0.05)  # for the stage's tasks to reach the workers
    node.kill()


def _undisturbed(origin: Site, folder: Path) -> dict[str, Any]:
    calm = origin.copy(folder / "calm")
    Run(*calm.command("nightly")).succeed()
    return calm.outcome()


def workers_killed(folder: Path, seed: int) -> str:
    """One night loses a worker in each of the stages, and ends with the last of four."""
    site = Site.in_the_evening(folder / "site", seed, ROWS)
    expected = _undisturbed(site, folder)
    with running(folder, len(STAGES) + 1) as cluster:
        run = cluster.night(site)
        for stage, worker in zip(STAGES, cluster.nodes[1:], strict=False):
            _kill_in(stage, run, worker)
        run.succeed()
    assert site.outcome() == expected
    return f"A worker killed in each of {', '.join(STAGES)}: the same batch as on threads"


def scheduler_killed(folder: Path, seed: int) -> str:
    site = Site.in_the_evening(folder / "site", seed, ROWS)
    expected = _undisturbed(site, folder)
    with running(folder) as cluster:
        run = cluster.night(site)
        _kill_in("Propagating labels", run, cluster.nodes[0])
        started = time.monotonic()
        error = next(line["error"] for line in run.events() if line["event"] == "failed")
        assert run.wait() == 4, run.said
        seconds = time.monotonic() - started
        assert seconds < 60
    with running(folder) as cluster:
        (run := cluster.night(site)).succeed()
    assert "Finding neighbours" not in run.said and "Smoothing" not in run.said
    assert site.outcome() == expected
    return f"Exit code 4 after {seconds:.0f} s ({error}); the rerun kept the graph: the same batch"


def without_certificate(folder: Path, seed: int) -> str:
    """The stranger trusts the cluster, so only the cluster's own check can keep it out."""
    site = Site.in_the_evening(folder / "site", seed, 200)
    with running(folder, workers=1) as cluster:
        run = cluster.night(site, cluster.trust)
        assert run.wait() == 4 and "cannot reach the scheduler" in run.said, run.said
        cluster.wait_for(1)
    return "Refused, with exit code 4, while a client with a certificate got in"
