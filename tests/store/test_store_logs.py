import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from dal.blocks import Blocks
from dal.errors import DamagedError
from dal.store import Folder, read_arrays, read_blocks, write_arrays, write_blocks
from dal.store.manifests import latest_number, publish_manifest, read_manifest
from dal.store.tables import extend_log, read_log
from tests.store.damage import DAMAGE

SCHEMA = pa.schema({"n": pa.int64()})


@pytest.mark.parametrize("seed", range(3))
def test_a_log_keeps_its_order_in_few_parts_and_old_versions_stay_readable(tmp_path, seed):
    folder, versions, total = Folder.at(tmp_path), [([], 0)], 0
    for size in np.random.default_rng(seed).geometric(0.05, 40).tolist():
        records = pa.table({"n": np.arange(total, total := total + size)})
        versions.append((extend_log(folder, versions[-1][0], records), total))
        assert len(versions[-1][0]) <= math.log2(total) + 1
    for parts, count in versions:
        assert read_log(folder, parts, SCHEMA)["n"].to_pylist() == list(range(count))


def test_a_log_gains_a_column_and_keeps_one_that_the_writer_does_not_know(tmp_path):
    folder = Folder.at(tmp_path)
    parts = extend_log(folder, [], pa.table({"n": [1]}))
    parts = extend_log(folder, parts, pa.table({"n": [2], "who": ["x"]}))
    parts = extend_log(folder, parts, pa.table({"n": [3]}))
    assert read_log(folder, parts, SCHEMA).to_pydict() == {"n": [1, 2, 3], "who": [None, "x", None]}


def test_one_of_many_writers_gets_a_manifest_number(tmp_path):
    folder = Folder.at(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda writer: publish_manifest(folder, 0, writer), range(8)))
    assert won.count(True) == 1
    assert latest_number(folder) == 0
    assert read_manifest(folder, 0) == won.index(True)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_array_never_reads_as_zeros(tmp_path, damage):
    folder = Folder.at(tmp_path)
    spec = write_arrays(folder, {"x": np.zeros((50, 3), np.float32)})
    assert read_arrays(folder, spec)["x"].shape == (50, 3)
    damage(Path(tmp_path, "x/c/0/0"))
    with pytest.raises(DamagedError, match=str(tmp_path / "x")):
        read_arrays(folder, spec)


@pytest.mark.parametrize("damage", DAMAGE)
def test_single_rows_are_read_alone_and_checked(tmp_path, damage, monkeypatch):
    monkeypatch.setattr("dal.store.chunks.CHUNK_BYTES", 12_012)
    X, folder = np.random.default_rng(0).normal(size=(4004, 3)).astype("f"), Folder.at(tmp_path)
    blocks = read_blocks(folder, write_blocks(folder, Blocks.of(np.split(X, 2)), pickable=True))
    rows = np.array([3000, 500, 1500, 500, 0])
    assert np.array_equal(blocks.beside(blocks).take(rows), np.tile(X[rows], 2))
    damage(tmp_path / "0/rows/c/0/0")
    assert np.array_equal(blocks.take(rows[[0, 2]]), X[rows[[0, 2]]])
    with pytest.raises(DamagedError, match="0/rows/c/0/0"):
        blocks.take(rows)
