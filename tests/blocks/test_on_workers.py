import os

import dask
import numpy as np
import pytest
from distributed import Client, Event, LocalCluster, get_worker

from dal.blocks import Blocks, HeldMail, in_one_task
from dal.blocks.fusion import fused
from dal.graph import Space, fit_scaling
from dal.learn import Labelled
from dal.learn.harmonic import fit_harmonic

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def cluster():
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(n_workers=2, threads_per_worker=1, security=True, **LOOPBACK) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


def holders(client, blocks):
    where = client.who_has([blocks.graph[key] for key in blocks.keys])
    return [where[key] for key in blocks.keys]


def test_the_same_rows_have_the_same_home_however_they_are_cut(client):
    first, second = ([worker] for worker in sorted(client.nthreads()))
    for sizes in ([5, 5], [2, 3, 1, 1, 3]):
        blocks = Blocks.load(np.zeros, sizes, sizes).persist()
        expected = [first if start < 5 else second for start in blocks.starts[:-1]]
        assert [list(held) for held in holders(client, blocks)] == expected


def test_spare_blocks_go_to_the_worker_that_is_free(client):
    def work(index):
        # The first worker's own blocks wait until a spare one of its own has been done.
        if index == 0:
            Event("spare").set()
        return index not in (2, 3) or Event("spare").wait(timeout=30), get_worker().address

    sizes = [1, 1, 9, 9, 9, 9, 1, 1]
    results = Blocks.load(work, range(8), sizes).shared_out().map(tuple).compute()
    done, workers = zip(*results, strict=True)
    first, second = sorted(client.nthreads())
    assert all(done) and workers[2:6] == (first, first, second, second) and workers[0] == second


def test_bulky_mail_crosses_as_bundles_and_arrives_as_other_mail_does(client):
    outboxes = Blocks.of([[(s, r) if s != r else None for r in range(4)] for s in range(4)])
    expected = [[(s, r) for s in range(4) if s != r] for r in range(4)]
    for floats, bundles in ((0, 0), (10**9, 4)):
        got = outboxes.map(lambda _, parcels: parcels, HeldMail(outboxes, floats).inbox())
        assert sum(key[0].startswith("bundle") for key in fused(got.graph, got.keys)) == bundles
        assert got.compute() == expected
        assert HeldMail(outboxes, floats).delivered(outboxes).compute() == expected


def test_work_in_one_task_takes_blocks_and_leaves_blocks(client):
    given = Blocks.of([np.ones(2), np.ones(3)]).persist()
    result = in_one_task(5, lambda: {"pid": os.getpid(), "doubled": given.map(np.add, given)})
    assert result["pid"] != os.getpid() and result["doubled"].sizes == [2, 3]
    assert result["doubled"].gather().tolist() == [2] * 5
    assert in_one_task(10**7, os.getpid) == os.getpid()
    assert in_one_task(10**5, os.getpid, width=lambda: 500) == os.getpid()


def test_a_solve_gives_the_same_bits_on_threads_by_columns_and_across_workers(
    cluster, small_blocks, monkeypatch
):
    X = np.random.default_rng(0).normal(size=(600, 3))
    scaling = fit_scaling(Blocks.of([X]), 3, "euclidean", "none")

    def solved():
        space = Space(Blocks.of([scaling.apply(X)]), scaling)
        assert len(space.graph.matrix) > 1
        guesses = fit_harmonic(space, Labelled(np.arange(0, 600, 50), np.arange(12) % 3, 3))
        return guesses.confidence.tobytes(), space.smoothed.gather().tobytes()

    on_threads = solved()
    with Client(cluster):
        assert solved() == on_threads
        monkeypatch.setattr("dal.learn.propagation.WHOLE_ENTRIES", 0)
        monkeypatch.setattr("dal.blocks.exchange.BULKY_FLOATS", 0)
        assert solved() == on_threads


def test_rows_are_taken_from_the_workers_in_the_order_asked_for(client):
    X = np.arange(120.0).reshape(40, 3)
    blocks = Blocks.of(np.split(X, [3, 9, 20, 21, 33])).persist()
    for rows in ([39, 0, 20, 0, 8, 34], [21], []):
        assert np.array_equal(blocks.take(np.array(rows, int)), X[rows])


def test_no_task_needs_many_blocks_to_take_a_few_rows(client):
    blocks = Blocks.of([np.ones((2, 2))] * 40).persist()
    merged = blocks.only(np.arange(0, 80, 2))._merged()
    graph = fused(merged.graph, merged.keys)
    assert [len(graph[key].dependencies) for key in merged.keys] == [5] * 8
