import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from dal import DalError, Study
from dal.cli import main
from dal.errors import DalWarning
from dal.graph import space
from dal.study import garbage
from dal.study.snapshot import Snapshot
from tests.study.samples import IDS, TRUTH, answers, durable_files, labels_of, small_pool

POOL = small_pool()
POINTS = POOL[list("abcd")].to_numpy()


def stored(study):
    return study.workspace.latest()[1].rows().gather()


def all_ids(study):
    segments = study.workspace.latest()[1]
    return segments.list_ids(range(segments.n_rows))


def cached(study):
    return sorted(path.name.split("-")[0] for path in Path(study.path, "cache").glob("*-*/"))


@pytest.fixture
def half(tmp_path):
    return Study.create(tmp_path / "half", POOL[:60], id_column="key")


def test_columns_go_by_name_and_rows_get_the_first_scaling(half, tmp_path, capsys):
    half.label(answers(IDS[:9]))
    POOL[50:].assign(extra=1.5)[["d", "extra", "key", "b", "a", "c"]].to_csv(tmp_path / "more.csv")
    assert main(["append", half.path, str(tmp_path / "more.csv")]) == 0
    assert "60 new rows, 10 already known" in capsys.readouterr().out
    scaling = half.workspace.latest()[1].scaling()
    np.testing.assert_allclose(
        stored(half) * scaling["scale"] + scaling["offset"], POINTS, atol=1e-5
    )
    table = half.predict()
    assert dict(zip(table["id"], table["predicted"], strict=True)) == TRUTH
    before = durable_files(half.path)
    assert half.append(tmp_path / "more.csv").new == half.append(POOL[::-1]).new == []
    assert durable_files(half.path) == before


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (POOL.assign(a=POOL["a"] + (POOL.index == 7) * 0.01), f"under the ids '{IDS[7]}';"),
        (POOL[60:].drop(columns="c"), "no column 'c'"),
        (POOL[60:].drop(columns="key"), "no column 'key'"),
        (POOL[60:].assign(b=np.nan), "NaN"),
    ],
)
def test_a_bad_file_changes_nothing(half, rows, message):
    before = durable_files(half.path)
    with pytest.raises(DalError, match=message):
        half.append(rows)
    assert durable_files(half.path) == before


def test_without_ids_repeated_grown_and_joined_files_add_only_what_is_new(tmp_path):
    study = Study.create(tmp_path / "s", POINTS[:40])
    for rows, new in [
        (POINTS[:40], []),
        (POINTS[:25], []),
        (POINTS[40:60], range(40, 60)),
        (POINTS[40:60], []),
        (POINTS[40:70], range(60, 70)),
        (POINTS[:100], range(70, 100)),
        (POINTS[[5, 5, 5]], range(100, 103)),
        (POINTS[[5, 5, 5]], []),
    ]:
        assert study.append(rows).new == list(new)
    edited = POINTS.copy()
    edited[3] += 1
    with pytest.raises(DalError, match="changes those with the ids 3;"):
        study.append(edited)
    with pytest.raises(DalError, match="has 3 features"):
        study.append(POINTS[:, :3])
    with pytest.raises(DalError, match="has ids"):
        study.append(POOL.rename(columns={"key": "id"}))


@pytest.mark.filterwarnings("ignore::dal.errors.DalWarning")
@pytest.mark.parametrize("own_ids", [False, True])
def test_bad_rows_of_a_growing_file_are_listed_once_and_keep_their_numbers(tmp_path, own_ids):
    table = POOL.drop(columns="key").assign(**{"id": range(120)} if own_ids else {})
    table.loc[[4, 39, 50], "a"] = np.nan
    study = Study.create(tmp_path / "s", table[:40], invalid="skip")
    for stop in (60, 60, 80):
        study.append(table[:stop])
    study.append(table[80:])
    assert all_ids(study) == [row for row in range(120) if row not in (4, 39, 50)]
    assert study.export(left_out=True)["row"].tolist() == [4, 39, 50]
    assert study.status()["left_out"] == 3


def test_ids_match_by_text_and_keep_their_type(tmp_path):
    table = POOL.assign(key=np.arange(120, dtype=np.int32))
    study = Study.create(tmp_path / "s", table[:50], id_column="key")
    assert study.append(table[:52].astype({"key": "str"})).new == [50, 51]
    assert study.append(table[52:53].assign(key=2**60 + 1)).new == [2**60 + 1]
    with pytest.raises(DalError, match=r"whole numbers.*'007'"):
        study.append(table[60:61].assign(key="007"))


def test_kept_columns_and_labels_come_along(tmp_path):
    table = POOL.assign(note=range(120), truth=[TRUTH[key] for key in IDS])
    options = {"id_column": "key", "keep": ["note"], "label_column": "truth"}
    study = Study.create(tmp_path / "s", table[:10], features=list("abcd"), **options)
    study.label({IDS[0]: "owl"})
    assert study.append(table[:20]).labelled == 10
    with pytest.warns(DalWarning, match="without labels"):
        study.append(table[20:].drop(columns="truth").assign(note="late"))
    assert labels_of(study) == answers(IDS[:20]) | {IDS[0]: "owl"}
    assert study.predict()["note"].tolist() == [*map(str, range(20)), *["late"] * 100]


def test_metadata_gives_an_array_its_ids(tmp_path):
    beside = pd.DataFrame({"id": IDS, "url": [f"u{key}" for key in IDS]})
    study = Study.create(tmp_path / "s", POINTS[:60], metadata=beside[:60])
    with pytest.raises(DalError, match="made with --metadata"):
        study.append(POINTS[60:])
    assert study.append(POINTS[50:], metadata=beside[50:]).new == IDS[60:]
    study.label(answers(IDS[-1:]))
    assert study.labels()["url"].tolist() == [f"u{IDS[-1]}"]


def test_texts_and_sparse_rows_pass_through_the_stored_featuriser(tmp_path):
    words = np.random.default_rng(0).choice([a + b for a in "abcdef" for b in "uvwxyz"], (40, 6))
    texts = pd.DataFrame({"id": range(40), "body": [" ".join(row) for row in words]})
    study = Study.create(tmp_path / "t", texts, text="body")
    study.append(pd.concat([texts[:3], texts[:5].assign(id=range(40, 45))]))
    np.testing.assert_allclose(stored(study)[40:], stored(study)[:5], atol=1e-6)
    with pytest.raises(DalError, match="under the ids 2;"):
        study.append(texts[2:3].assign(body=texts["body"][2] + " unseen"))

    matrix = sparse.random_array((60, 3000), density=0.02, rng=0, format="csr")
    study = Study.create(tmp_path / "m", matrix)
    assert study.append(sparse.vstack([matrix, matrix[[9, 4]]])).new == [60, 61]
    np.testing.assert_allclose(stored(study)[60:], stored(study)[[9, 4]], atol=1e-6)


@pytest.mark.parametrize("rival", ["append", "label"])
def test_an_append_that_loses_a_race_adds_each_row_once(half, monkeypatch, rival):
    commit, other = Snapshot.commit, Study.open(half.path)

    def lose(*args, **entries):
        monkeypatch.setattr(Snapshot, "commit", commit)
        other.append(POOL[60:90]) if rival == "append" else other.label(answers(IDS[:2]))
        return commit(*args, **entries)

    monkeypatch.setattr(Snapshot, "commit", lose)
    assert half.append(POOL[60:]).new == IDS[90 if rival == "append" else 60 :]
    assert all_ids(half) == IDS
    assert len(half.labels()) == (2 if rival == "label" else 0)
    assert len(os.listdir(Path(half.path, "segments"))) == (3 if rival == "append" else 2)


def test_the_graph_is_extended_from_what_collection_keeps(tmp_path, monkeypatch):
    study = Study.create(tmp_path / "s", POINTS[:110])
    study.label({0: "cat", 1: "dog"})
    study.select(3)
    monkeypatch.setattr(space, "is_small", lambda *_: False)
    monkeypatch.setattr(space, "find_neighbours", None)
    study.append(POINTS[110:115])
    study.append(POINTS[115:])
    assert cached(study) == ["features", "layout", "neighbours"]
    study.select(3)
    grown = study.workspace.pipeline(study.workspace.latest()[1]).space
    rows = grown.features.gather()
    exact = np.linalg.norm(rows[:, None] - rows, axis=2).argsort(axis=1)[:, 1:11]
    assert (np.sort(grown.neighbours.field("index").gather()) == np.sort(exact)).all()


def test_collection_waits_for_a_reader_and_keeps_only_what_is_current(half, monkeypatch):
    folder = half.workspace.folder
    half.label(answers(IDS[:6]))
    half.predict()
    once = cached(half)
    half.label(answers(IDS[6:12]))
    half.predict()
    with half.workspace.computing(half.workspace.latest()[1], {}):
        assert garbage.collect(folder) is None
    assert len(cached(half)) > len(once)
    assert garbage.collect(folder) > 0
    Study.open(half.path).predict()
    assert cached(half) == once
    monkeypatch.setattr("dal.pipeline.cache._code_digest", lambda: "a later version")
    garbage.collect(folder)
    assert cached(half) == []


def test_remains_and_replaced_parts_go_only_after_a_day(half, monkeypatch):
    for key in IDS[:6]:
        half.label(answers([key]))
    for name in (f"segments/{'a' * 32}/x", "manifests/.draft-1", "history/labels/mine.parquet"):
        Path(half.path, name).parent.mkdir(exist_ok=True)
        Path(half.path, name).touch()
    before = durable_files(half.path)
    assert garbage.collect(half.workspace.folder) == 0
    tomorrow = time.time() + garbage.GRACE_SECONDS + 1
    monkeypatch.setattr(garbage.time, "time", lambda: tomorrow)
    garbage.collect(half.workspace.folder)
    gone = sorted(path.parent.name for path in set(before) - set(durable_files(half.path)))
    replaced = 6 - len(half.workspace.snapshot().manifest["logs"]["labels"])
    assert gone == ["a" * 32, *["labels"] * replaced, "manifests"]
    assert labels_of(Study.open(half.path)) == answers(IDS[:6])


def test_each_round_records_its_time_by_stage(half):
    started = time.perf_counter()
    half.select(3)
    elapsed = time.perf_counter() - started
    timings = half.workspace.snapshot().history.read("timings")
    assert set(timings["round"]) == {1}
    assert "Finding neighbours" in set(timings["stage"])
    assert 0 < timings["seconds"].sum() <= elapsed
