import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dal.cli import main
from dal.formats import read_table, write_table
from dal.learn import Tracker

PAGE = Path(__file__).parents[2] / "docs" / "tracking.md"
MARKS = "id,x,y\n3,1.5,-2\n11,2.25,\n20,0.5,4\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("pool.npy", np.sin(np.arange(30)[:, None] * [0.1, 0.2, 0.3]))


def track(marks, *more):
    Path("marks.csv").write_text(marks, "utf-8")
    return main(["track", "pool.npy", "--annotations", "marks.csv", "--out", "out.csv", *more])


def test_the_example_in_the_docs():
    page, names = PAGE.read_text(encoding="utf-8"), {}
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    make, first, second, matrices, in_python = (text for _, text in blocks)
    exec(make, names)
    assert main(shlex.split(first)[1:]) == 0
    exec(in_python, names)
    table, path = pd.read_csv("track.csv"), names["path"]
    np.testing.assert_allclose(table[["predicted_x", "predicted_y"]], names["estimates"], atol=1e-3)
    assert abs(names["estimates"] - path).max() < 0.5
    assert table.dropna(subset="rank").sort_values("rank")["id"].tolist() == list(names["frames"])
    assert Path("track.png").read_bytes().startswith(b"\x89PNG")
    table.loc[names["frames"], ["x", "y"]] = path[names["frames"]]
    table.to_csv("track.csv", index=False)
    assert main(shlex.split(second)[1:]) == 0
    better = pd.read_csv("better.csv")
    assert better["x"].count() == 17
    assert better["std"].mean() < table["std"].mean()
    Path("own.json").write_text(matrices)
    assert track(MARKS, "--dynamics", "own.json") == 0


def test_the_table_holds_the_estimators_result():
    assert track(MARKS, "--dynamics", "velocity", "--agility", "0.1", "-n", "0") == 0
    table = pd.read_csv("out.csv")
    assert " ".join(table) == "id x y predicted_x predicted_y std_x std_y std rank"
    assert (table["x"].count(), table["y"].count(), table["rank"].count()) == (3, 2, 0)
    tracker = Tracker("velocity", agility=0.1).fit(np.load("pool.npy"), table[["x", "y"]])
    np.testing.assert_allclose(table[["predicted_x", "predicted_y"]], tracker.transduction_)
    np.testing.assert_allclose(table["std"], np.hypot(*tracker.std_.T))


@pytest.mark.parametrize(
    "marks",
    [
        "\ufeffMy marks\r\n\r\nID;x;y\r\n20;0,5;4\r\n3;1,5;−2\r\n;;\r\n11;2,25;\r\n",
        ",frame,x,y,note\n0,3.0,1.5,-2,blurred\n1,11.0,2.25,NA,\n2,20.0,.5,4,\n3,21.0,,,\n",
        "id,frame,x,y\n3,3,1.5,-2\n11,11,2.25,\n20,20,0.5,4\n",
        "id,x,y\n3,1.5,\n3,1.5,-2\n11,2.25,\n20,0.5,4\n",
    ],
)
def test_annotations_as_people_save_them(marks):
    assert track(MARKS) == 0
    clean = Path("out.csv").read_bytes()
    assert track(marks) == 0
    assert Path("out.csv").read_bytes() == clean


@pytest.mark.parametrize(
    ("marks", "more", "message"),
    [
        (MARKS + "3,1.6,-2\n", [], "different annotations for row 3"),
        (MARKS + "30,1,1\n", [], "no id '30'"),
        (MARKS + ",1,1\n", [], "row without an id"),
        (MARKS + "5,12 px,1\n", [], "'12 px' for the id '5'"),
        (MARKS + "5,inf,1\n", [], "'inf' for the id '5'"),
        (MARKS + '5,"1,234",1\n', [], "may be 1.234 or 1234"),
        ("id,x\n", [], "has no numbers"),
        ("id,predicted_x\n3,1\n", [], "has no numbers"),
        ("id,frame,x\n0,3,1\n1,11,2\n", [], "both 'id' and 'frame', which differ"),
        ("when,x\n3,1\n", [], "no column 'id'"),
        ("id,x,x\n3,1,2\n", [], "2 columns called 'x'"),
        (MARKS, ["--outputs", "z"], "no column 'z'"),
        ("id,predicted_x\n3,1\n", ["--outputs", "predicted_x"], "cannot name an output"),
        (MARKS, ["--out", "marks.csv"], "is an input"),
        (MARKS, ["--dynamics", "marks.csv"], "cannot read marks.csv"),
        (MARKS, ["--ridge", "nan"], "ridge must be a number above 0"),
    ],
)
def test_mistakes_are_named(marks, more, message, capsys):
    assert track(marks, *more) == 1
    assert message in capsys.readouterr().err
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("out", ["first.csv", "first.xlsx", "first.parquet"])
def test_from_no_annotation_on_and_nothing_typed_is_lost(out, capsys):
    pool = pd.DataFrame(np.load("pool.npy"), columns=list("abc"))
    pool.assign(name=[f"{i:03}" for i in range(30)], seconds=pool.index / 25).to_csv("pool.csv")
    command = ["track", "pool.csv", "--id-column", "name", "--features", "a,b,c", "-n", "3"]
    command += ["--keep", "seconds"]
    for _ in range(2):
        assert main([*command, "--outputs", "$x", "--out", out, "--plot", "first.svg"]) == 0
    table = read_table(out)
    ranked = pd.to_numeric(table["rank"]).notna().to_numpy()
    assert ranked.sum() == 3
    write_table(table.assign(**{"$x": np.where(ranked, np.arange(30) / 7, np.nan)}), out)
    assert main([*command, "--out", out]) == 1
    assert "annotations that would be lost" in capsys.readouterr().err
    assert main([*command, "--annotations", out, "--out", "second.csv"]) == 0
    assert main([*command, "--annotations", "second.csv", "--out", out]) == 0
    assert read_table("second.csv")["id"][7] == "007"


def test_an_annotation_can_be_corrected_but_another_file_of_them_is_kept():
    assert track(MARKS) == track(MARKS.replace("1.5", "1.7")) == 0
    Path("older.csv").write_text("id,angle\n4,0.3\n")
    assert track(MARKS, "--out", "older.csv") == 1


def test_the_last_copy_of_an_annotation_is_not_replaced(capsys):
    assert track(MARKS + "25,1,1\n") == 0
    assert track(MARKS) == 1
    assert "'x' of the id '25'" in capsys.readouterr().err


def test_the_name_of_the_dynamics_is_no_input_and_outputs_match_in_any_case(capsys):
    Path("velocity").mkdir()
    words = "--dynamics", "velocity", "--out", "velocity/out.csv", "--outputs", "X,Y"
    assert track(MARKS, *words) == 0
    assert "not tracked" not in capsys.readouterr().err


@pytest.mark.parametrize("named", [False, True])
def test_a_frame_that_is_left_out_keeps_its_step_of_time(named, monkeypatch):
    monkeypatch.setattr("dal.learn.tracking.posterior.BLOCK_FRAMES", 8)
    pool = pd.DataFrame({"id": range(30), "a": 1.0, "b": 2.0})
    pool.loc[[0, 8, 9, 10, 11, 12, 20, 29], "a"] = None
    (pool.loc[[*range(16), *range(15, 30)]] if named else pool[["a", "b"]]).to_csv(
        "pool.csv", index=False
    )
    Path("marks.csv").write_text("id,x\n2,4\n27,54\n")
    words = "--annotations marks.csv --invalid skip --dynamics velocity --agility 1e-6 --ridge 1e9"
    words += " --noise 1e-9 --out out.csv --plot out.png" + named * " --id-column id"
    assert main(["track", "pool.csv", *words.split()]) == 0
    table = pd.read_csv("out.csv")
    np.testing.assert_allclose(table["predicted_x"], 2 * table["id"], atol=0.01)


def test_a_bad_line_whose_place_is_unknown_is_refused(capsys):
    Path("pool.csv").write_text("id,a,b\n0,1,2\n1,3\n2,5,6\n3,7,8\n4,9,9\n")
    assert (
        main(["track", "pool.csv", "--id-column", "id", "--invalid", "skip", "--out", "out.csv"])
        == 1
    )
    assert "place in time" in capsys.readouterr().err


def test_a_cluster_gives_the_same_table(monkeypatch):
    monkeypatch.setattr("dal.learn.tracking.posterior.BLOCK_FRAMES", 8)
    marks = MARKS + "7,1,1\n15,0,3\n27,-1,2\n"
    assert track(marks) == track(marks, "--workers", "2", "--out", "cluster.csv") == 0
    assert Path("cluster.csv").read_bytes() == Path("out.csv").read_bytes()
