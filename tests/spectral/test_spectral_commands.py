import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.datasets import make_blobs

from dal.cli import main
from dal.formats import read_table, writing
from dal.spectral import KernelPCA, NormalizedCut, SemidefiniteCut

PAGE = Path(__file__).parents[2] / "docs" / "spectral.md"
X, TRUTH = make_blobs(120, centers=8 * np.eye(3), random_state=0)
IDS = [f"{row:04}" for row in range(120)]


@pytest.fixture(autouse=True)
def pool(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = np.where(np.arange(120) < 12, np.array(["=1+1", "-1", r"$\no$"])[TRUTH], "")
    table = pd.DataFrame(X, columns=list("abc")).assign(key=IDS, segment="old", class_=names)
    table.to_csv("pool.csv", index=False)


def run(command, *words):
    return main([command, "pool.csv", "--id-column", "key", "--features", "a,b,c", *words])


def test_the_examples_in_the_docs():
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            assert not any(main(shlex.split(line)[1:]) for line in code.splitlines())
    components, free, named = (pd.read_csv(f"{n}.csv") for n in ("components", "free", "named"))
    assert components.filter(like="component").to_numpy() == pytest.approx(
        names["components"], abs=1e-5
    )
    assert abs(np.corrcoef(components["component_1"] > 0, names["ring"])[0, 1]) > 0.999
    assert free.groupby("kind")["segment"].agg(set).tolist() in ([{0}, {1}], [{1}, {0}])
    assert named["segment"].tolist() == named["kind"].tolist() == names["cut"].labels_.tolist()
    assert (
        Path("components.png").read_bytes()[:4] == Path("named.png").read_bytes()[:4] == b"\x89PNG"
    )


def test_ids_labels_and_kept_columns_come_back_as_typed():
    words = "--label-column", "class_", "--keep", "segment", "--out", "out.csv", "--plot", "a.svg"
    assert run("segment", *words) == run("segment", *words) == 0
    table = read_table("out.csv")
    assert table.columns.tolist() == ["id", "segment", "meta_segment"]
    assert table["id"].tolist() == IDS
    assert (table["segment"] == np.array(["=1+1", "-1", r"$\no$"])[TRUTH]).all()
    assert r"$\no$" in Path("a.svg").read_text()


def test_skipped_rows_leave_the_labels_on_their_own_rows():
    table = pd.read_csv("pool.csv", dtype=str)
    table.loc[0, "a"] = None
    table.to_csv("pool.csv", index=False)
    pd.DataFrame({"key": IDS[1:13], "mine": TRUTH[1:13]}).to_csv("few.csv", index=False)
    words = "--labels", "few.csv", "--label-column", "mine", "--invalid", "skip"
    assert run("segment", *words, "--out", "out.parquet") == 0
    assert (pd.read_parquet("out.parquet")["segment"] == TRUTH[1:].astype(str)).all()


def test_annotators_vote(capsys):
    first, second = (IDS[np.argmax(blob == TRUTH)] for blob in (0, 1))
    votes = f"{first},cat,a\n{first},dog,b\n{first},dog,c\n{second},owl,a\n0119,x,a\n0119,y,b\n"
    Path("votes.csv").write_text("id,label,annotator\n" + votes)
    assert run("segment", "--labels", "votes.csv", "-n", "3", "--out", "out.csv") == 0
    assert (read_table("out.csv")["segment"] == np.array(["dog", "owl", "unnamed 1"])[TRUTH]).all()
    assert "tied on the row with id '0119'" in capsys.readouterr().err
    Path("votes.csv").write_text("id,label\n0001,\n")
    assert run("segment", "--labels", "votes.csv", "--out", "out.csv") == 0


def test_one_commands_table_gives_way_to_anothers():
    Path("out.csv").write_text("old,numbers\n1,2\n")
    for command in ("project", "segment", "project", "track", "segment"):
        assert run(command, "--out", "out.csv") == 0


def test_a_picture_is_coloured_by_what_was_kept_and_not_by_the_texts():
    texts = [f"{'cat dog' if row % 2 else 'tax loan'} w{row % 7} v{row % 11}" for row in range(60)]
    table = pd.DataFrame(
        {"words": texts, "price": [None, *np.arange(59) + 0.123], "name": IDS[:60]}
    )
    table.assign(name="n" + table["name"]).to_csv("texts.csv", index=False)
    for kept, drawn in (("price", True), ("name", False)):
        words = "project", "texts.csv", "--text", "words", "--keep", kept, "--out", f"{kept}.csv"
        assert main([*words, "--plot", "a.svg"]) == 0
        picture = Path("a.svg").read_text()
        assert (f"<!-- {kept} -->" in picture) == drawn
        assert "legend" not in picture


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("project --out pool.csv", "is an input"),
        ("project --out few.csv", "holds labels"),
        ("project --out marks.csv", "annotations that would be lost"),
        ("segment --out marks.csv", "annotations that would be lost"),
        ("project --out out.csv --plot a.bmp", "--plot must end"),
        ("project --out out.csv --plot no/a.png", "does not exist"),
        ("project --out out.csv --gamma nan", "gamma"),
        ("segment --out few.csv --labels few.csv", "is an input"),
        ("segment --out out.csv --labels few.csv", "different labels for the id '0001'"),
        ("segment --out out.csv --labels lost.csv", "leading zeros"),
        ("segment --out out.csv --method normalised-cut", "did you mean"),
        ("segment --out out.csv -n 121", "allow only 120"),
    ],
)
def test_a_mistake_is_named_and_no_file_changes(words, cause, capsys):
    Path("few.csv").write_text("id,label\n0001,cat\n0001,dog\n")
    Path("lost.csv").write_text("id,label\n1,cat\n")
    Path("marks.csv").write_text("id,a,b\n0001,3.5,7\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(*words.split()) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_cluster_gives_the_same_bits_as_threads(small_blocks, monkeypatch):
    monkeypatch.setattr("dal.blocks.sizes.BLOCK_ROWS", 100)
    rows, truth = make_blobs(150, centers=3 * np.eye(3), random_state=0)
    y = np.where(np.arange(150) < 9, truth, -1)

    def results():
        return [
            KernelPCA(n_landmarks=30).fit_transform(rows),
            NormalizedCut().fit(rows, y).embedding_,
            SemidefiniteCut(gamma=0.1, n_landmarks=8).fit(rows, y).embedding_,
        ]

    on_threads = results()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with Client(n_workers=2, threads_per_worker=1, processes=False, **local):
        assert all(map(np.array_equal, results(), on_threads))


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_components_are_written_a_few_blocks_at_a_time(out, monkeypatch):
    monkeypatch.setattr("dal.blocks.sizes.BLOCK_ROWS", 25)
    monkeypatch.setattr("dal.blocks.sizes.WAVE_BYTES", 20_000)
    monkeypatch.setattr("dal.graph.shelf.HELD_FLOATS", 0)
    expected, lengths, write = KernelPCA().fit_transform(X), [], writing.write_parts

    def watched(parts, *rest):
        lengths.extend(map(len, parts()))
        write(parts, *rest)

    monkeypatch.setattr(writing, "write_parts", watched)
    assert run("project", "--keep", "key", "--out", out, "--plot", "a.png") == 0
    table = read_table(out)
    assert lengths == [48, 48, 24]
    assert table["id"].tolist() == table["key"].tolist() == IDS
    assert table.filter(like="component").to_numpy(float) == pytest.approx(expected, abs=1e-6)
