import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from dal import Study, progress
from dal.cli import main
from dal.cli.options import MODELS
from dal.cli.screen import showing_progress
from dal.pipeline.tasks import TASKS
from tests.study.samples import IDS, ROWS, TRUTH, durable_files, small_pool


@pytest.fixture
def dal(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that has pool.csv and the study s."""

    def run(line, expect=0):
        try:
            code = main(shlex.split(line))
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr()
        assert code == expect, printed.err
        return printed

    monkeypatch.chdir(tmp_path)
    small_pool().to_csv("pool.csv", index=False)
    run("init s pool.csv --id-column key")
    return run


def suggested(printed):
    return printed.out.splitlines()[-1].split(": dal ")[1]


def fill_in(path, rows):
    batch = pd.read_csv(path, dtype=str)
    batch.assign(label=batch["id"][:rows].map(TRUTH)).to_csv(path, index=False)
    return batch["id"].tolist()


def test_following_the_suggestions_leads_through_a_round(dal):
    study = shlex.quote("it's $HOME; x")
    made = dal(f"init {study} pool.csv --id-column key --features 'a, b,c'")
    assert "'a', 'b', 'c'." in made.out
    assert "Storing the rows" in made.err
    selected = dal(suggested(made))
    ids = fill_in("it's $HOME; x-batch-001.csv", 90)
    assert "90 new labels" in dal(suggested(selected)).out
    assert "Released 1 pending row." in dal(f"release {study} {ids[-1]}").out
    assert "Withdrew 2 labels" in dal(f"withdraw {study} {ids[0]} {ids[1]}").out
    assert "2 superseded" in dal(suggested(selected)).out
    assert "2 new labels" in dal(f"{suggested(selected)} --restore").out
    dal(f"batch {study} --round 1 --out again.csv")
    assert "Released 9 pending rows." in dal(f"release {study} --ids again.csv").out
    dal(f"predict {study} --out predictions.csv")
    assert pd.read_csv("predictions.csv", dtype=str).set_index("id")["predicted"].to_dict() == TRUTH
    status = json.loads(dal(f"status {study} --json").out)
    assert [status[key] for key in ("rows", "labelled", "pending", "rounds")] == [ROWS, 90, 0, 1]
    assert sum(status["classes"].values()) == 90
    assert suggested(dal(f"status {study}")) == f"select {study} -n 30"


def test_tidying_labels(dal):
    pool = small_pool().assign(kind=[*["cat"] * 3, "catt", "dog", *[""] * (ROWS - 5)])
    pool.loc[9, "a"] = None
    pool.to_csv("pool.csv", index=False)
    made = dal("init t pool.csv --id-column key --label-column kind --invalid skip --keep kind")
    assert f"row 9, id '{IDS[9]}': a feature is missing" in made.out
    assert "Imported 5 labels" in made.out
    assert "in 1 label." in dal("rename t catt cat").out
    Path("l.csv").write_text(f"id,label\n{IDS[5]},cats\n")
    assert "If 'cats' is a typo for 'cat'" in dal("label t l.csv --annotator x").out
    Path("l.csv").write_text(f"id,label\n{IDS[5]},dog\n")
    assert "disagree" in dal("label t l.csv --annotator y").out
    dal(f"skip t {IDS[6]}")
    assert "(1 skipped, 1 tied, 1 excluded)" in dal(f"exclude t {IDS[0]}").out
    for option, rows in (("", 4), ("--history", 8), ("--disagreements", 1), ("--left-out", 1)):
        dal(f"export t --out out.csv {option}")
        assert len(pd.read_csv("out.csv")) == rows
    dal("select t -n 10 --audit 0.5 --out b.csv")
    fill_in("b.csv", 10)
    dal("label t b.csv")
    assert "t-batch-002.xml" in dal("select t -n 3 --format label-studio").out
    printed = dal("status t").out
    assert "95% interval" in printed
    assert "% at round 2" in printed


def test_ids_may_follow_an_option(dal):
    dal(f"exclude s {IDS[0]} {IDS[1]}")
    assert "Brought back 2 rows" in dal(f"exclude s --undo {IDS[0]} {IDS[1]}").out


def test_a_list_of_columns_may_be_given_in_parts(dal):
    dal("init t pool.csv --id-column key --features a --features b --keep c --keep d")
    study = Study.open("t")
    assert (study.feature_names(), study.status()["kept"]) == (["a", "b"], ["c", "d"])


def test_tasks_with_nothing_to_show_get_a_note(dal):
    dal("init t pool.csv --id-column key --keep d")
    for study, noted in (("s", True), ("t", False)):
        printed = dal(f"select {study} -n 3 --strategy random --format label-studio")
        assert ("only their ids" in printed.err) == noted


def test_help_is_also_a_command(dal):
    assert dal("help select").out == dal("select --help").out
    assert dal("help").out == dal("").out == dal("--help").out


def test_a_batch_that_was_not_filled_in_is_noticed(dal):
    assert "Earlier" not in dal("select s -n 3 --strategy random --out b.csv").out
    assert "b.csv holds no answer" in dal("label s b.csv").err
    fill_in("b.csv", 1)
    assert "no answer" not in dal("label s b.csv").err
    assert "still have 2 pending rows" in dal("select s -n 5 --strategy random").out


def test_status_names_the_declared_classes_that_have_no_label(dal):
    Path("classes.txt").write_text("cat\ndog\nowl\n")
    assert "Declared the classes 'cat', 'dog', 'owl'" in dal("label s --classes classes.txt").out
    Path("l.csv").write_text(f"id,label\n{IDS[0]},cat\n")
    dal("label s --annotator x l.csv")
    assert "without a label yet: 'dog', 'owl'." in dal("status s").out


@pytest.mark.parametrize(
    ("labels", "noted"),
    [("1.5 2.25 3 0.1 7.7", True), ("1 2 3 4 5", False), ("1.5 2.5 3.5 4.5 high", False)],
)
def test_measurements_taken_as_classes_get_a_note(dal, labels, noted):
    pool = small_pool().assign(size=pd.Series(labels.split()))
    pool.to_csv("sizes.csv", index=False)
    for line in ("label s sizes.csv", "init t sizes.csv --id-column key"):
        assert ("--task regress" in dal(f"{line} --label-column size").err) == noted


def test_a_dry_run_prints_the_rows_and_writes_nothing(dal):
    printed = dal("select s -n 3 --dry-run --strategy random --seed 5")
    assert sorted(os.listdir()) == ["pool.csv", "s"]
    expected = Study.open("s").select(3, strategy="random", random_state=5)["id"].tolist()
    assert [line.split()[0] for line in printed.out.splitlines()[1:4]] == expected


def test_init_says_when_the_ids_are_positions(dal):
    assert "is its position" in dal("init t pool.csv").out
    assert "is its position" not in dal("init u pool.csv --id-column key").out


def test_a_short_batch_is_a_plain_note(dal):
    printed = dal(f"select s -n {ROWS + 1} --strategy random")
    assert "note: " in printed.err
    assert "Warning" not in printed.err
    assert "No row is left" in dal("select s -n 1").out
    assert not Path("s-batch-002.csv").exists()


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("selct s", 2, "did you mean 'select'"),
        ("select s", 2, "-n"),
        ("select s -n 0", 2, "whole number from 1"),
        ("select s -n 5 --seed -1", 2, "whole number from 0"),
        ("select s -n 5 --frobnicate", 2, "--frobnicate"),
        ("select s -n 5 --stratgy=ted", 2, "'--strategy'?) (see dal select --help)"),
        ("label s a.csv b.csv", 2, "'b.csv' is one argument too many"),
        ("project s --out p.csv", 2, "s is a study"),
        ("append s s", 2, "s is a study"),
        ("select s -n 5 --out b.json", 1, "--format label-studio"),
        ("init t pool.csv --classes cat,dog", 1, "one class a line"),
        ("label s", 1, "dal label STUDY FILE"),
        ("init t .", 1, "inside its pool"),
        ("skip s pool.csv", 1, "goes after --ids"),
        ("rename s cat dog", 1, "there are none yet"),
        ("rename s cat ''", 1, "cannot be empty"),
        ("label pool.csv s", 1, "the study comes first"),
        ("select s -n 5000000", 1, "limit"),
        ("select s -n 5 --strategy margn", 1, "did you mean 'margin'"),
        ("select s -n 5 --out pool.csv", 1, "pool"),
        ("select s -n 5 --out no/batch.csv", 1, "does not exist"),
        ("select s -n 5 --candidates none.csv", 1, "none.csv"),
        ("select s -n 5 --probabilities none.npy", 1, "none.npy"),
        ("select s -n 5 --scheduler-file none.json", 1, "none.json"),
        ("select t -n 5", 1, "no study"),
        ("status pool.csv", 1, "not a study"),
        ("init s pool.csv", 1, "already"),
        ("init t none.npy", 1, "none.npy"),
        ("init pool.csv/t pool.csv", 1, "pool.csv"),
        ("label s pool.csv", 1, "no column 'label'"),
        ("label s 'two\nlines.csv'", 1, "two\\nlines"),
        ("predict s --out p.csv", 1, "no labels"),
        ("batch s --out b.csv", 1, "no batch"),
        ("release s nobody", 1, "nobody"),
        ("withdraw s", 1, "name the rows"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(dal, line, code, cause):
    before = durable_files("s")
    printed = dal(line, expect=code)
    (error,) = [text for text in printed.err.splitlines() if not text.endswith((" ...", " s"))]
    assert error.startswith("dal: error: ")
    assert cause in error
    assert not printed.out
    assert durable_files("s") == before
    assert sorted(os.listdir()) == ["pool.csv", "s"]


def test_ctrl_c_is_one_line_and_leaves_no_half_made_study(dal, monkeypatch):
    def interrupt(folder):
        raise KeyboardInterrupt

    monkeypatch.setattr("dal.store.Folder.make_durable", interrupt)
    assert "interrupted" in dal("init t pool.csv", expect=130).err.splitlines()[-1]
    assert not Path("t").exists()


def test_a_label_cannot_steer_the_terminal(dal):
    Study.open("s").label({IDS[0]: "猫\x1b[2J"})
    assert "猫\\x1b[2J" in dal("status s").out


def test_a_terminal_gets_bars(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with showing_progress(), progress.stage("Outer"), progress.stage("[Inner]"):
        progress.report(1, 2)
    assert "[Inner]" in terminal.getvalue()
    assert "\x1b[" in terminal.getvalue()


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", {"numpy", "dask", "rich"}),
        ("status s", {"distributed", "sklearn", "numba", "rich", "zarr", "dal.pipeline"}),
        ("select s -n 3", {"distributed", "pynndescent", "rich"}),
    ],
)
def test_a_command_imports_only_what_it_needs(dal, line, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "dal", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {text.rsplit("|")[-1].strip() for text in done.stderr.splitlines()}
    assert "dal.cli" in imported
    assert not imported & unwanted


def test_the_demo_beats_random_labelling(dal, monkeypatch):
    monkeypatch.setattr("dal.cli.commands.demo.ROUNDS", 2)
    monkeypatch.setattr("dal.cli.commands.demo.RANDOM_RUNS", 1)
    rows = [line.split() for line in dal("demo").out.splitlines() if line.endswith("%")]
    assert [row[0] for row in rows] == ["20", "40"]
    assert all(float(ours[:-1]) > float(random[:-1]) for _, ours, random in rows)


def test_the_help_names_every_model():
    for task, listing in zip(TASKS.values(), MODELS.split(";"), strict=True):
        assert set(task.methods["model"]) <= set(re.findall("[a-z-]+", listing))
