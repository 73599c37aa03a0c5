import dask.array as da
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from dal import progress
from dal.blocks import Blocks, Routes, even_sizes, evenly_spaced, in_parallel, shard_sizes, uniform
from dal.blocks.fusion import fused


def random_cut(rng, array):
    cuts = np.sort(rng.choice(np.arange(1, len(array)), rng.integers(0, 6), replace=False))
    return Blocks.of(np.split(array, cuts))


@pytest.mark.parametrize("seed", range(10))
def test_take_resize_and_fetch_agree_with_indexing(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 3))
    blocks = random_cut(rng, X)
    rows = rng.integers(0, 60, rng.integers(0, 30))
    assert np.array_equal(blocks.take(rows), X[rows])

    sizes = even_sizes(60, int(rng.integers(1, 70)))
    resized = blocks.resized(sizes).compute()
    assert [len(block) for block in resized] == sizes
    assert np.array_equal(np.concatenate(resized), X)

    wanted = [np.unique(rng.integers(0, 60, size)) for size in (0, 5, 40)]
    lists = Blocks.of(wanted)
    fetched = lists.map(lambda _, pieces: np.vstack(pieces), Routes(lists, blocks).fetch(blocks))
    for rows, block in zip(wanted, fetched.compute(), strict=True):
        assert np.array_equal(block, X[rows])


def test_a_dask_array_keeps_its_rows_whatever_its_chunks():
    X = np.arange(70.0).reshape(10, 7)
    assert np.array_equal(Blocks.from_dask(da.from_array(X, chunks=(3, 2)) * 2).gather(), 2 * X)


def test_draws_depend_on_seed_purpose_and_row_alone():
    rows = np.arange(20_000)
    draws = uniform(1, "a", rows)
    assert np.array_equal(uniform(1, "a", rows[::-7]), draws[::-7])
    assert np.abs(np.sort(draws) - (rows + 0.5) / len(rows)).max() < 0.015
    for other in (uniform(2, "a", rows), uniform(1, "b", rows), np.roll(draws, 1)):
        assert abs(np.corrcoef(draws, other)[0, 1]) < 0.03


def test_an_even_sample_does_not_alias_a_period():
    positions = evenly_spaced(10_000, 1000)
    assert len(np.unique(positions)) == 1000
    assert len(np.unique(positions % 10)) == 10


def test_a_task_has_one_blas_thread_and_the_caller_keeps_its_own():
    def blas_threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    in_parallel(abs, [1])  # loads every BLAS
    with threadpool_limits(2):
        before = blas_threads()
        assert in_parallel(blas_threads, range(4)) == [{1}] * 4
        assert blas_threads() == before


def test_progress_only_rises_within_a_stage():
    class Recorder(list):
        def begin(self, name): ...
        def end(self, name, seconds, failed): ...
        def advance(self, name, share):
            self.append(share)

    shares = Recorder()
    with progress.listening(shares), progress.stage("work", passes=2):
        in_parallel(abs, range(4))
        in_parallel(abs, range(4))
    assert shares == sorted(shares)
    assert (shares[3], shares[-1]) == (0.5, 0.99)


def test_fusion_nests_chains_but_runs_shared_and_summed_tasks_once_and_apart():
    calls = []
    shared = Blocks.of([np.ones(2), np.ones(3)]).map(lambda rows: calls.append(1) or rows)
    chain = shared.map(np.negative).map(np.exp).map(np.add, shared).map(np.sum)
    total = chain.summed()
    assert len(fused(total.graph, total.keys)) == 2 + 2 + 1
    assert total.compute() == [pytest.approx(5 * (1 + np.exp(-1)))] and len(calls) == 2


def test_an_argument_in_other_blocks_is_lined_up():
    X = np.arange(12.0)
    coarse, fine = Blocks.of(np.split(X, [5])), Blocks.of(np.split(X, [2, 7, 8]))
    assert np.array_equal(coarse.map(np.add, fine).gather(), 2 * X)
    assert np.array_equal(fine.map(np.add, coarse).gather(), 2 * X)


@pytest.mark.parametrize("seed", range(5))
def test_shards_are_even_runs_of_whole_blocks(seed):
    sizes = np.random.default_rng(seed).integers(20_000, 90_000, 2 + 40 * seed).tolist()
    shards = shard_sizes(sizes)
    assert set(np.cumsum(shards)) <= set(np.cumsum(sizes)) and sum(shards) == sum(sizes)
    assert len(shards) in (2, 4, 8, 16, 32)
    assert max(shards) - min(shards) <= 2 * max(sizes)
