"""A quick part of scripts/faults.py, and the ends of a run that take a process of its own."""

import signal

from scripts.faulting import kills
from scripts.faulting.runs import CONFIG, Run, Site


def test_a_killed_append_and_a_killed_night_end_in_the_undisturbed_batch(tmp_path):
    kills.at_random_moments(tmp_path, seed=0, kills=2, commands=("append", "nightly"))


def test_simultaneous_runs_of_a_slot_give_one_batch(tmp_path):
    kills.one_slot_at_once(tmp_path, seed=0, count=3)


def test_the_time_limit_and_sigterm_end_a_run_with_their_codes(tmp_path):
    site = Site.in_the_evening(tmp_path, seed=0, rows=200)
    run = Run(*site.command("nightly"))
    assert any(line["event"] == "file_read" for line in run.events())
    run.process.terminate()
    assert run.wait() == 128 + signal.SIGTERM
    site.config.write_text(f"{CONFIG}[schedule]\ntime_limit_minutes = 0.0001")
    run = Run(*site.command("nightly"))
    assert run.wait() == 5
    assert "time limit" in run.said
    assert f'exit_code{{study="{site.study}"}} 5.0' in (site.outbox / "metrics.prom").read_text()
