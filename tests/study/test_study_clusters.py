"""Real clusters, all on 127.0.0.1 and all started here."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pandas as pd
import psutil
import pytest
from dask import config
from distributed import Client

from dal import DalError, Study
from dal.blocks import Blocks, cluster, current_client
from tests.study.samples import IDS, answers, durable_files, small_pool

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(folder, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    command += ["--scheduler-file", str(folder / "cluster.json")]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def address_in(folder):
    for _ in range(600):
        try:
            return json.loads((folder / "cluster.json").read_text())["address"]
        except (OSError, ValueError):
            time.sleep(0.1)
    pytest.fail("the scheduler did not start")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """The folder of a scheduler with two workers."""
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:
        stack.enter_context(dask(folder, "scheduler", "--port", "0"))
        for _ in range(2):
            stack.enter_context(dask(folder, "worker", "--no-nanny", "--nthreads", "1"))
        with Client(address_in(folder)) as client:
            client.wait_for_workers(2, timeout=60)
        yield folder


@contextmanager
def on_one_worker(folder, change, undo):
    """Run code on one worker of the test's cluster, to make it differ from the other."""
    with Client(address_in(folder), set_as_default=False) as client:
        worker = min(client.nthreads())
        client.run(exec, change, {}, workers=[worker])
        try:
            yield worker
        finally:
            client.run(exec, undo, {}, workers=[worker])


def a_round(path, **where):
    study = Study.create(path, small_pool(), id_column="key", **where)
    study.label(answers(IDS[:6]))
    return study.select(10, **where), study.predict(**where)


def test_a_cluster_gives_the_same_batch_as_threads(running, tmp_path):
    there = a_round(tmp_path / "there", scheduler_file=running / "cluster.json")
    assert current_client() is None
    for table, expected in zip(there, a_round(tmp_path / "here"), strict=True):
        pd.testing.assert_frame_equal(table, expected, check_exact=True)
    with Client(address_in(running)) as client:
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) > 0


VERSION = "import dal; dal.real, dal.__version__ = dal.__version__, '0.0.1'"
NO_DAL = "import dal, sys; sys.dal, sys.modules['dal'] = dal, None"
BLIND = """import os
os.real = os.stat
os.stat = lambda path, **options: os.real(str(path).replace("segments", "absent"), **options)
"""


@pytest.mark.parametrize(
    ("change", "undo", "cause"),
    [
        (VERSION, "import dal; dal.__version__ = dal.real", "run 0.0.1"),
        (NO_DAL, "import sys; sys.modules['dal'] = sys.dal", "not installed"),
        (BLIND, "import os; os.stat = os.real", "cannot be seen"),
    ],
    ids=["another version", "no dal", "another file system"],
)
def test_an_unfit_worker_is_named_before_any_work(running, study, tmp_path, change, undo, cause):
    before = durable_files(study.path)
    with on_one_worker(running, change, undo) as worker:
        with pytest.raises(DalError, match=cause) as caught:
            study.select(3, scheduler=address_in(running))
        with Client(address_in(running)), pytest.raises(DalError, match=cause):
            Study.create(tmp_path / "new", small_pool())
    assert worker in str(caught.value)
    assert durable_files(study.path) == before
    assert not (tmp_path / "study/cache").exists()
    assert not (tmp_path / "new").exists()


def test_a_cluster_without_workers_is_reported(study, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.2)
    with (
        Client(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"),
        pytest.raises(DalError, match="has no workers"),
    ):
        study.select(3)


def test_an_unreachable_scheduler_is_reported(study, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, and never listening
        with pytest.raises(DalError, match="cannot reach the scheduler"):
            study.select(3, scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")


def test_a_scheduler_that_is_lost_midway_is_one_line(study, tmp_path):
    class Fatal:
        def select(self, round, n):
            scheduler.kill()
            scheduler.wait()
            return Blocks.of([[0]]).map(len).compute()

    before = durable_files(study.path)
    study.select(1, dry_run=True)
    with (
        dask(tmp_path, "scheduler", "--port", "0") as scheduler,
        dask(tmp_path, "worker", "--no-nanny", "--nthreads", "1"),
        config.set({"distributed.comm.timeouts.connect": "1s"}),
    ):
        with Client(address := address_in(tmp_path)) as client:
            client.wait_for_workers(1, timeout=60)
        with pytest.raises(DalError, match=r"^the connection to the cluster was lost; run this"):
            study.select(3, strategy=Fatal(), scheduler=address)
    assert durable_files(study.path) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"workers": 0}, "whole number"),
        ({"workers": 1, "scheduler_file": "cluster.json"}, "only one"),
        ({"memory_limit": "1GB"}, "needs --workers"),
        ({"workers": 1, "memory_limit": "lots"}, "a size"),
        ({"workers": 1, "memory_limit": "4"}, "too small"),
        ({"scheduler_file": "no-such-cluster.json"}, "does not exist"),
        ({"scheduler_file": __file__}, "not a file written by"),
    ],
)
def test_wrong_options_are_refused(options, cause):
    with pytest.raises(DalError, match=cause), cluster.connected(**options):
        pass


def listening(processes):
    return {c.laddr for p in processes for c in p.net_connections() if c.status == "LISTEN"}


def test_local_workers_listen_on_loopback_only_and_demand_a_certificate(study):
    this = psutil.Process()
    others, before = set(this.children(recursive=True)), listening([this])
    study.select(3, dry_run=True)
    assert listening([this]) <= before
    with cluster.connected(workers=1, memory_limit="2GB"):
        client = current_client()
        opened = listening({this, *this.children(recursive=True)} - others) - before
        assert {address.ip for address in opened} == {"127.0.0.1"}
        ((address, worker),) = client.scheduler_info()["workers"].items()
        assert address.startswith("tls://")
        assert worker["memory_limit"] == 2 * 10**9
        with pytest.raises(OSError, match=r"Timed out|closed"):
            Client(client.scheduler.address.replace("tls", "tcp"), timeout=0.3)
        context = client.cluster.scheduler.security.get_listen_args("scheduler")["ssl_context"]
        assert context.verify_mode.name == "CERT_REQUIRED"
