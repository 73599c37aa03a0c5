import errno
import json
import os
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest

from dal import Study
from dal.nightly import quota, read_config, schedule
from dal.nightly.config import Schedule, Stop
from dal.store import Folder
from tests.nightly.sites import POOL
from tests.study.samples import IDS, TRUTH, answers, durable_files, labels_of


def test_two_nights_from_inbox_to_outbox(whole_site):
    site = whole_site
    assert site.run("a") == 0
    assert sorted(os.listdir(site.outbox)) == ["batch-a.csv", "metrics.prom", "report.html"]
    site.drop("rows/new.csv", POOL[80:])
    site.answer("a.csv", [*site.batch("a")[:6], *IDS[-3:]])
    assert site.run("b") == 0
    assert len(site.batch("b")) == 6
    assert not set(site.batch("b")) & set(site.batch("a"))
    table = pd.read_csv(site.outbox / "predictions.csv", dtype=str)
    assert dict(zip(table["id"], table["predicted"], strict=True)) == TRUTH
    names = ("rows", "labelled", "pending", "nightly_batch_rows", "nightly_exit_code")
    assert [site.metric(name) for name in names] == [120, 9, 10, 6, 0]
    assert len(list(Path(site.study.path, "cache").glob("layout-*"))) == 1

    before = durable_files(site.study.path)
    (site.outbox / "batch-b.csv").unlink()
    site.answer("late.csv", IDS[:5])
    assert site.run("b") == 0
    assert durable_files(site.study.path) == before
    assert not (site.outbox / "batch-b.csv").exists()


def test_slow_labellers_get_no_more_until_their_rows_are_released(site):
    site.run("a")
    site.run("b")
    assert site.logged("decided", "outcome") == ["pending"]
    assert not (site.outbox / "batch-b.csv").exists()
    site.configure(batch="release_after_days = 0\nformat = 'label-studio'")
    site.run("c")
    assert site.logged("released", "rows") == [10]
    assert len(json.loads((site.outbox / "batch-c.json").read_text())) == 10


def test_the_budget_counts_answers_and_pending_rows(site):
    site.configure("[stop]\nlabel_budget = 13")
    site.run("a")
    site.answer("a.csv", site.batch("a"))
    site.run("b")
    assert len(site.batch("b")) == 3
    assert site.run("c") == 0
    assert site.logged("decided", "outcome") == ["budget"]
    assert site.metric("nightly_stopped") == 1


def test_the_target_is_judged_by_the_lower_end_of_recent_audits(site):
    site.study.label(answers(IDS[:6]))
    site.study.label(answers(site.study.select(20, audit=1)["id"]))
    config, history = read_config(site.config), site.study.workspace.snapshot().history
    # 20 right of 20 give a lower end of 0.025 ** (1 / 20) = 0.832.
    assert quota.wanted(replace(config, stop=Stop(None, 0.83)), history) == (0, "target")
    assert quota.wanted(replace(config, stop=Stop(None, 0.84)), history)[0] == 10


def test_bad_files_are_set_aside_and_the_rest_goes_on(site):
    site.drop("rows/changed.csv", POOL[:3].assign(a=0.5))
    site.drop("rows/broken.parquet", "PAR1")
    site.drop("labels/a.csv", "id,label\nnobody,cat\n")
    site.drop("stray.csv", "id,label\n")
    site.answer("good.csv", IDS[:3])
    assert site.run("a") == 3
    assert labels_of(site.study) == answers(IDS[:3])
    assert len(site.batch("a")) == 10
    assert "'nobody'" in (site.root / "inbox/set-aside/labels/a.csv.reason.txt").read_text()
    site.drop("labels/a.csv", "id,label\nnobody else,cat\n")
    assert site.run("b") == 3
    assert site.metric("nightly_files_set_aside") == 5
    site.drop("set-aside/labels/a.csv", f"id,label\n{IDS[3]},cat\n")
    assert site.run("c") == 0
    assert labels_of(site.study) == answers(IDS[:4])


def test_files_wait_until_whole_and_are_read_again_when_they_grow(site):
    site.drop("rows/new.csv", POOL[80:90])
    site.drop("rows/other.csv.part", POOL[110:])
    site.answer("fresh.csv", IDS[:3], age=60)
    site.run("a")
    assert site.logged("file_waits", "file") == ["rows/other.csv.part", "labels/fresh.csv"]
    assert (site.metric("rows"), site.metric("labelled")) == (90, 0)
    site.drop("rows/new.csv", POOL[80:100])
    site.answer("fresh.csv", IDS[:5])
    site.run("b")
    assert (site.metric("rows"), site.metric("labelled")) == (100, 5)
    site.run("c")
    assert site.logged("file_read", "file") == []


def full(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_the_next_slot_writes_the_batch_that_a_failed_run_recorded(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Study, "batch", full)
        assert site.run("a") == 6
    assert site.metric("nightly_last_success_timestamp_seconds") == 0
    assert site.run("b") == 0
    assert site.batch("a") == site.study.batch(1)["id"].tolist()
    assert site.study.status()["rounds"] == 1


def test_faults_of_the_surroundings_have_their_codes_and_blame_no_file(site, monkeypatch):
    good = site.answer("good.csv", IDS[:3])
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", full)
        assert site.run("a") == 6
    site.configure("[cluster]\nscheduler_file = 'gone.json'")
    assert site.run("a") == 4
    site.configure()
    next(Path(site.study.path).glob("segments/*/*.parquet")).write_bytes(b"?")
    assert site.run("a") == site.metric("nightly_exit_code") == 7
    assert good.exists()


def test_the_metrics_outlast_a_spare_run_and_the_loss_of_the_study(site):
    site.answer("a.csv", IDS[:3])
    site.run("a")
    names = ["duration_seconds", "files_read", "step_seconds", "last_success_timestamp_seconds"]
    before = [site.metric(f"nightly_{name}") for name in names]
    site.run("a")
    assert [site.metric(f"nightly_{name}") for name in names] == before
    for name in ("manifests", "manifest-copies"):
        shutil.rmtree(Path(site.study.path, name))
    assert site.run("b") == site.call("--check") == 7
    assert site.metric(f"nightly_{names[-1]}") == before[-1] > 0


def test_labels_typed_into_the_predictions_are_kept_and_stop_nothing(whole_site):
    site, out = whole_site, whole_site.outbox / "predictions.csv"
    site.study.label(answers(IDS[:3]))
    out.write_text(typed := f"id,label\n{IDS[5]},owl\n")
    assert site.run("a") == 3
    assert (site.outbox / "edited-predictions-a.csv").read_text() == typed
    assert len(pd.read_csv(out)) == 80
    assert (site.outbox / "report.html").exists()


@pytest.mark.parametrize(
    ("more", "batch", "messages"),
    [
        ("colour = 1", "sead = 2", ["'colour'", "'batch.sead' (did you mean 'seed'?)"]),
        ("stop = 3", "seed = true\naudit = 20", ["[stop]", "whole number", "from 0 to 1"]),
        ("[schedule]\ntimezone = 'Mars'\ncron = '0 2 30 2 *'", "", ["'Mars'", "five cron"]),
        ("[stop]\ntarget_accuracy = 0.9", "", ["needs batch.audit"]),
        ("[predictions]\nmodel = 'harmonik'", "", ["did you mean 'harmonic'"]),
        ("[cluster]\nworkers = 2\nscheduler = 'x'", "", ["only one of"]),
        ("metrics = 'no/m.prom'", "", ["metrics needs a folder"]),
        ("size = 5", "metrics = 'm.prom'", ["belongs under [batch]", "above the first [table]"]),
        ("what is this", "", ["line 4"]),
    ],
)
def test_a_wrong_configuration_is_named_up_front(site, more, batch, messages):
    site.configure(more, batch)
    assert site.call() == 2
    (line,) = site.capsys.readouterr().err.splitlines()
    assert all(message in line for message in messages)
    assert not os.listdir(site.outbox)


def test_the_study_is_no_place_for_the_outbox_and_no_configuration(site):
    site.config.write_text('study = "study"\ninbox = "inbox"\noutbox = "study/segments"\n')
    assert site.call() == 2
    assert "the study's own files" in site.capsys.readouterr().err
    site.config = site.root / "study"
    assert site.call() == 2
    assert "give the TOML file" in site.capsys.readouterr().err


def test_the_documented_configuration_has_the_defaults_and_check_changes_nothing(site):
    page = (Path(__file__).parents[2] / "docs/nightly.md").read_text()
    site.config.write_text(page.split("```toml")[1].split("```")[0])
    before, config = sorted(site.root.rglob("*")), read_config(site.config)
    assert config == type(config)(config.study, config.inbox, config.outbox)
    assert site.call("--check") == 0
    assert sorted(site.root.rglob("*")) == before


def test_slots_and_cron_follow_the_time_zone():
    paris = Schedule("Europe/Paris", cron="30 2 * * *")
    late = datetime(2026, 3, 28, 23, 30, tzinfo=UTC)
    assert schedule.slot_at(paris, late) == "2026-03-29"
    assert not schedule.is_due(paris, late)
    assert schedule.is_due(paris, late.replace(hour=12))
    # That night has no 02:30, as the clocks go forward.
    assert schedule.next_run(paris, late).isoformat() == "2026-03-29T03:00:00+02:00"


def served(monkeypatch, plan, start, run_seconds=1, suspended_after=None):
    """When the first four runs begin, by a clock that moves only as it is told."""
    clock, runs = [start.timestamp()], []

    class Clock:
        def now(zone):
            return datetime.fromtimestamp(clock[0], zone)

        def time():
            return clock[0]

        def sleep(seconds):
            suspended = len(runs) == suspended_after
            clock[0] += 3.5 * 86400 if suspended else seconds

    def run_once(path):
        runs.append(f"{Clock.now(UTC):%d %H:%M}")
        clock[0] += run_seconds
        if len(runs) == 4:
            raise KeyboardInterrupt
        return 1

    for name, fake in {"datetime": Clock, "time": Clock, "_run_once": run_once}.items():
        monkeypatch.setattr(schedule, name, fake)
    monkeypatch.setattr(schedule.signal, "signal", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        schedule.serve("nightly.toml", plan)
    return runs


def test_serving_catches_up_once_and_does_not_pile_up_missed_nights(monkeypatch):
    runs = served(monkeypatch, Schedule(), datetime(2026, 5, 1, 9, tzinfo=UTC), suspended_after=2)
    assert runs == ["01 09:00", "02 02:00", "05 14:00", "06 02:00"]


def test_serving_does_not_spin_in_the_hour_that_repeats(monkeypatch):
    paris, start = Schedule("Europe/Paris", cron="30 2 * * *"), datetime(2026, 10, 25, tzinfo=UTC)
    runs = served(monkeypatch, paris, start, run_seconds=40 * 60)
    assert runs == ["25 00:30", "26 01:30", "27 01:30", "28 01:30"]


def test_a_run_that_outlasts_its_slot_does_not_cost_the_next(monkeypatch):
    hourly, start = Schedule(slot="hour", cron="0 * * * *"), datetime(2026, 5, 1, 9, 5, tzinfo=UTC)
    runs = served(monkeypatch, hourly, start, run_seconds=60 * 60)
    assert runs == ["01 09:05", "01 10:05", "01 11:05", "01 12:05"]
