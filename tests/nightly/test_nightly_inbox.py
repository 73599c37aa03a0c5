"""Files that come too early, too slowly, empty or out of reach."""

import os
import time

from tests.nightly.sites import POOL
from tests.study.samples import IDS, answers, labels_of


def test_labels_that_come_before_their_rows_get_in_and_undo_no_later_one(site):
    old, new = IDS[0], IDS[90]
    site.drop("labels/early.csv", f"id,label\n{old},cat\n{IDS[1]},dog\n{new},cat\n", age=900)
    site.drop("labels/correction.csv", f"id,label\n{old},owl\n")
    site.drop("rows/new.csv", POOL[80:], age=0)
    assert site.run("a") == 3
    assert site.run("b") == 0
    site.drop("rows/new.csv", POOL[80:])
    for slot in "cd":
        assert site.run(slot) == 0
        assert labels_of(site.study) == {old: "owl", IDS[1]: "dog", new: "cat"}
    assert (site.root / "inbox/labels/early.csv").exists()
    assert site.metric("nightly_files_set_aside") == 0


def test_of_two_early_files_the_later_wins(site):
    site.drop("labels/1.csv", f"id,label\n{IDS[0]},cat\n{IDS[85]},dog\n", age=900)
    site.drop("labels/2.csv", f"id,label\n{IDS[0]},owl\n{IDS[95]},owl\n")
    site.run("a")
    for slot, stop, label in (("b", 90, "cat"), ("c", 100, "owl")):
        site.drop("rows/new.csv", POOL[80:stop])
        site.run(slot)
        assert labels_of(site.study)[IDS[0]] == label


def test_a_late_vote_counts_beside_that_of_another_annotator(site):
    votes = f"id,label,annotator\n{IDS[0]},cat,a\n{IDS[1]},cat,a\n{IDS[90]},cat,a\n"
    site.drop("labels/early.csv", votes)
    site.run("a")
    site.study.label({IDS[0]: "owl"}, annotator="b")
    site.study.label({IDS[1]: "owl"}, annotator="a")
    site.drop("rows/new.csv", POOL[80:])
    site.run("b")
    assert labels_of(site.study) == {IDS[1]: "owl", IDS[90]: "cat"}
    assert site.study.export(disagreements=True)["id"].tolist() == [IDS[0]]


def test_a_copy_that_stalls_within_a_line_waits_and_is_not_overtaken(site):
    rows = POOL[80:90][["key", *"abcd"]].to_csv(index=False)
    site.drop("rows/new.csv", rows[:-15])
    site.drop("labels/1.csv", f"id,label\n{IDS[0]},ca", age=900)
    site.drop("labels/2.csv", f"id,label\n{IDS[1]},dog\n")
    site.run("a")
    assert site.metric("nightly_files_waiting") == 3
    site.drop("rows/new.csv", rows)
    site.drop("labels/1.csv", f"id,label\n{IDS[0]},cat", age=3700)
    assert site.run("b") == 0
    assert site.metric("rows") == 90
    assert site.study.history()["label"].tolist() == ["cat", "dog"]


def test_a_date_in_the_future_holds_no_file_up(site, monkeypatch):
    site.answer("a.csv", IDS[:3], age=-(10**8))
    site.run("a")
    assert site.metric("labelled") == 0
    later = time.time() + 600
    monkeypatch.setattr("dal.nightly.inbox.time", type("Clock", (), {"time": lambda: later}))
    site.run("b")
    assert site.metric("labelled") == 3


def test_a_quiet_days_export_is_no_fault(site):
    site.drop("rows/none.csv", POOL[:0])
    POOL[:0].to_parquet(path := site.root / "inbox/rows/none.parquet")
    os.utime(path, (1e9, 1e9))
    assert site.run("a") == 0
    assert site.logged("file_read", "new") == [0, 0]


def test_a_mended_file_comes_back_though_its_name_is_taken(site):
    site.drop("labels/daily.csv", "id,answer\n")
    assert site.run("a") == 3
    site.answer("daily.csv", IDS[:2])
    site.drop("set-aside/labels/daily.csv", f"id,label\n{IDS[2]},owl\n")
    assert site.run("b") == 0
    assert labels_of(site.study) == answers(IDS[:3])


def test_a_file_comes_back_once_it_may_be_read(site, monkeypatch):
    site.answer("a.csv", IDS[:3]).chmod(0o200)
    monkeypatch.setattr(os, "access", lambda path, _: os.stat(path).st_mode & 0o400)  # even as root
    assert site.run("a") == 3
    (site.root / "inbox/set-aside/labels/a.csv").chmod(0o644)
    assert site.run("b") == 0
    assert site.metric("labelled") == 3


def test_what_cannot_be_taken_or_moved_is_named_and_stops_nothing(site):
    (site.root / "inbox/label").mkdir()
    (site.root / "inbox/rows/loop.csv").symlink_to("loop.csv")
    site.drop(f"labels/{'x' * 248}.csv", "id,answer\n")
    assert site.run("a") == 3
    assert site.logged("file_ignored", "file") == ["rows/loop.csv", "label"]
    assert len(site.batch("a")) == 10


def test_what_windows_leaves_in_a_folder_is_ignored(site):
    left = [site.drop(name, "x") for name in ("labels/Thumbs.db", "desktop.ini")]
    assert site.run("a") == 0
    assert all(path.exists() for path in left)
