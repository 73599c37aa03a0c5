"""Studies by s3:// URL on a real server, against the same on disk."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from zarr.storage import ObjectStore

from dal import Study
from dal.blocks import current_client
from dal.blocks.cluster import connected
from dal.cli import main
from dal.errors import ClusterError
from dal.store import Folder, read_arrays, write_arrays
from dal.store.bucket import Bucket
from scripts.faulting import kills, stores
from tests.store.meddling import contents, key_of
from tests.study.samples import IDS, TRUTH, answers, small_pool

COMMANDS = f"""\
init pool.csv --id-column key --keep note
select -n 8
label labels.csv
append more.csv
select -n 8 --audit 0.25 --out second.csv
batch --round 1 --out again.csv
release
withdraw {IDS[0]}
skip {IDS[30]}
exclude {IDS[31]}
rename owl bird
suspects
predict --out predictions.csv
predict --out predictions.csv
export --out exported.csv
status --json
nightly
nightly
verify
"""
NIGHTLY = """study = '{}'
inbox = 'inbox'
outbox = 'outbox'
intake.settle_minutes = 0
batch.size = 9
"""


def every_command(study, folder, monkeypatch):
    for name in ("inbox/rows", "inbox/labels", "outbox"):
        (folder / name).mkdir(parents=True)
    monkeypatch.chdir(folder)
    pool, labels = small_pool().assign(note="n"), pd.Series(TRUTH, name="label").rename_axis("id")
    for name, rows in {"pool": pool[:90], "more": pool[90:99], "inbox/rows/1": pool[99:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    labels[:12].to_csv("labels.csv")
    labels[12::10].to_csv("inbox/labels/1.csv")
    Path("nightly.toml").write_text(NIGHTLY.format(study))
    for name, *rest in map(str.split, COMMANDS.splitlines()):
        rest = ["nightly.toml", "--slot", "one"] if name == "nightly" else [study, *rest]
        assert main([name, *rest]) == 0, name
    return {str(path): path.read_text() for path in Path().rglob("*.csv")}


def test_every_command_writes_what_it_does_on_disk_and_no_key(
    url, endpoint, tmp_path, monkeypatch, capsys
):
    on_disk = every_command(str(tmp_path / "study"), tmp_path / "disk", monkeypatch)
    on_s3 = every_command(url, tmp_path / "s3", monkeypatch)
    assert on_s3 == on_disk
    assert {"study-batch-001.csv", "study-suspects.csv", "outbox/batch-one.csv"} < set(on_s3)
    assert main(["report", url, "--out", "page.html"]) == 0
    assert not Path("s3:").exists() and url in Path("outbox/metrics.prom").read_text()
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    stored, said = contents(endpoint, url), "".join(capsys.readouterr())
    assert '"event": "collected"' in said and not any("/leases/" in key for key in stored)
    everything = b"".join([*files, *stored.values(), said.encode()])
    assert stores.KEY.encode() not in everything and stores.SECRET.encode() not in everything


def two_rounds(location, **cluster):
    rows = np.random.default_rng(0).normal(size=(330, 4))
    study = Study.create(location, rows[:300], **cluster)
    study.label({row: int(rows[row, 0] > 0) for row in range(8)})
    first = study.select(3, **cluster)
    study.append(rows, **cluster)
    return pd.concat([first, study.select(3, **cluster)])


def test_a_pool_too_large_to_hold_is_read_by_ranges(url, tmp_path, monkeypatch):
    monkeypatch.setattr("dal.graph.layout.SMALLEST_BLOCK", 150)
    monkeypatch.setattr("dal.graph.shelf.HELD_FLOATS", 0)
    monkeypatch.setattr("dal.store.arrays.PICKED_SHARE", 0.5)
    expected, read, get_ranges = two_rounds(tmp_path / "study"), [], Bucket.get_ranges
    monkeypatch.setattr(Bucket, "get_ranges", lambda *a: read.append(a[1]) or get_ranges(*a))
    pd.testing.assert_frame_equal(two_rounds(url), expected, check_exact=True)
    assert any("/mail/" in path for path in read) and any("/rows/c/" in path for path in read)


def test_workers_reach_the_store_themselves(url, tmp_path):

    expected = two_rounds(tmp_path / "study")
    with connected(workers=1):
        pd.testing.assert_frame_equal(two_rounds(url), expected, check_exact=True)
        current_client().run(exec, "import os; del os.environ['AWS_ACCESS_KEY_ID']", {})
        with pytest.raises(ClusterError, match=r"cannot be seen by the workers .* no keys were"):
            Study.open(url).select(1)


def test_eight_runs_of_a_slot_give_one_batch(url, tmp_path):
    kills.one_slot_at_once(tmp_path, seed=0, rows=150, url=url)


@pytest.mark.parametrize("name", ["a b+c", "übung #1 100%", "x=y&z~*"])
def test_any_printable_name_serves(url, endpoint, name):
    study = Study.create(f"{url}/{name}/", small_pool(), id_column="key")
    study.label(answers(IDS[:3]))
    assert Study.open(Path(url, name)).status()["labelled"] == 3
    assert Folder.at(url).names() == [name]
    Folder.at(study.path).remove()
    assert not contents(endpoint, url) and not Folder.at(url).names()


def test_the_zarr_library_opens_the_arrays(url, endpoint, monkeypatch):
    monkeypatch.setattr("dal.store.chunks.CHUNK_BYTES", 100)
    arrays = {
        "matrix": np.arange(69, dtype=np.float32).reshape(23, 3),
        "flags": np.arange(211) % 3 == 0,
        "cube": np.arange(-30, 30).reshape(5, 4, 3),
        "none": np.empty((0, 4)),
    }
    spec = write_arrays(Folder.at(url), arrays)
    store = ObjectStore(stores.client(endpoint), read_only=True)
    for name, ours in read_arrays(Folder.at(url), spec).items():
        for found in (ours, zarr.open_array(store, path=f"{key_of(url)}/{name}", mode="r")[...]):
            np.testing.assert_array_equal(found, arrays[name], strict=True)


def test_an_append_fetches_single_rows_of_the_pool_and_no_chunk(url, monkeypatch):
    rows, fetched = np.random.default_rng(0).normal(size=(7010, 2)), []
    study, get_into = Study.create(url, rows[:7000]), Bucket.get_into
    monkeypatch.setattr(Bucket, "get_into", lambda *a: fetched.append(a[1]) or get_into(*a))
    assert len(study.append(rows[7000:]).new) == 10
    assert fetched and not any("/rows/" in path for path in fetched)
