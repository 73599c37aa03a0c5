"""Real processes that are killed, and real processes that race."""

import itertools
import multiprocessing
import shutil
import signal
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from dal import DalError, Study
from dal.study.snapshot import Snapshot
from tests.study import writers
from tests.study.samples import IDS, ROWS, answers, labels_of

# Forking from a server that has the libraries loaded makes a process cost milliseconds.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["pytest", "dal.study", "dal.pipeline"])


def start(target, *args):
    process = PROCESSES.Process(target=target, args=args, daemon=True)
    process.start()
    return process


def killed_copies(change, tmp_path, original=None, stride=1):
    """The study as left by a kill at each step of `change` in turn."""
    for step in itertools.count(0, stride):
        path = tmp_path / f"killed-{step}"
        if original:
            shutil.copytree(original.path, path)
        process = start(writers.die_at_step, step, change, path)
        process.join(60)
        if process.exitcode == 0:
            return
        assert process.exitcode == -signal.SIGKILL
        yield path


def test_a_killed_import_is_whole_or_absent(study, tmp_path):
    study.label(answers(IDS[:3]))
    counts = set()
    for path in killed_copies(writers.label, tmp_path, study):
        counts.add(Study.open(path).status()["labelled"])
        writers.label(path)
        assert labels_of(Study.open(path)) == answers(IDS[:30])
        assert len(Study.open(path).history()) == 30
    assert counts == {3, 30}


def test_a_killed_select_ends_in_the_undisturbed_batch(study, tmp_path):
    expected, seen = study.select(7, strategy="random", dry_run=True), set()
    for path in killed_copies(writers.select, tmp_path, study, stride=2):
        status = Study.open(path).status()
        seen.add((status["rounds"], status["pending"]))
        if not status["rounds"]:
            writers.select(path)
        pd.testing.assert_frame_equal(Study.open(path).batch(), expected)
    assert seen == {(0, 0), (1, 7)}


def test_a_killed_init_is_a_whole_study_or_can_be_run_again(tmp_path):
    unfinished = []
    for path in killed_copies(writers.init, tmp_path, stride=4):
        try:
            Study.open(path)
        except DalError as error:
            unfinished.append(str(error))
            writers.init(path)
        assert Study.open(path).status()["rows"] == ROWS
        assert len(list((path / "segments").iterdir())) == 1
    assert unfinished
    assert all("has not finished" in message for message in unfinished)


def test_no_acknowledged_label_is_lost_to_a_kill_at_a_random_moment(study):
    acknowledged = []
    for delay in np.random.default_rng(0).uniform(0, 0.05, 6):
        receiver, sender = PROCESSES.Pipe(duplex=False)
        process = start(writers.label_one_by_one, study.path, IDS[len(acknowledged) :], sender)
        sender.close()
        acknowledged.append(receiver.recv())
        time.sleep(delay)
        process.kill()
        process.join()
        with suppress(EOFError):
            while True:
                acknowledged.append(receiver.recv())
        assert answers(acknowledged).items() <= labels_of(study).items()


def test_racing_writers_lose_no_label_and_issue_no_row_twice(study):
    barrier, results = PROCESSES.Barrier(3), PROCESSES.Queue()
    for writer in range(3):
        start(writers.race, study.path, IDS[writer:15:3], barrier, results)
    issued = [key for _ in range(3) for key in results.get(timeout=60)]
    assert len(issued) == len(set(issued)) == 45
    assert labels_of(study) == answers(IDS[:15])
    assert study.status()["rounds"] == 15
    assert study.status()["pending"] == len(set(issued) - set(IDS[:15]))


def test_one_of_several_inits_wins(tmp_path):
    barrier, results = PROCESSES.Barrier(3), PROCESSES.Queue()
    for _ in range(3):
        start(writers.race_to_init, tmp_path / "s", barrier, results)
    outcomes = sorted(results.get(timeout=60) for _ in range(3))
    assert outcomes == ["made", *[f"there is already a study at {tmp_path / 's'}"] * 2]
    assert len(Study.open(tmp_path / "s").select(3)) == 3


@pytest.fixture
def just_before_the_next_commit(monkeypatch):
    def arrange(rival):
        commit = Snapshot.commit

        def lose(*args, **entries):
            monkeypatch.setattr(Snapshot, "commit", commit)
            rival()
            return commit(*args, **entries)

        monkeypatch.setattr(Snapshot, "commit", lose)

    return arrange


def test_a_select_that_loses_a_race_checks_its_rows_again(study, just_before_the_next_commit):
    rival, first = Study.open(study.path), study.select(5, dry_run=True)["id"]
    just_before_the_next_commit(lambda: rival.label(answers(first[:1])))
    assert first[0] not in study.select(5)["id"].tolist()

    second = study.select(5, dry_run=True)["id"]
    just_before_the_next_commit(lambda: rival.label(answers(rival.batch()["id"])))
    assert study.select(5)["id"].tolist() == second.tolist()

    just_before_the_next_commit(lambda: rival.select(5))
    assert not study.select(5)["id"].isin(study.batch(3)["id"]).any()


def test_an_import_that_loses_a_race_checks_its_classes_again(study, just_before_the_next_commit):
    just_before_the_next_commit(lambda: Study.open(study.path).label({IDS[0]: "cat"}))
    with pytest.raises(DalError, match="only in case"):
        study.label({IDS[1]: "Cat"})
    assert labels_of(study) == {IDS[0]: "cat"}
