"""How the last run went and how the study stands, as a Prometheus text file."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from dal.errors import DalError
from dal.formats.writing import replacing
from dal.nightly.inbox import Inbox
from dal.nightly.night import Night
from dal.study import slots, views
from dal.study.snapshot import Snapshot

# A gauge's name, its meaning, and its value.
Reading = tuple[str, str, float]


def write_metrics(night: Night, code: int, seconds: float) -> None:
    config, registry = night.config, CollectorRegistry()
    readings = list(_of_the_run(night, code, seconds))
    with suppress(DalError, OSError):  # the exit code of a damaged study must still get out
        readings += _of_the_study(Snapshot.latest(config.study))
    # Unlike the study's own name, its path keeps two studies on one host apart.
    study = os.path.realpath(config.study.path) if config.study.is_local else config.study.path
    for name, meaning, value in readings:
        Gauge(f"dal_{name}", meaning, ["study"], registry=registry).labels(study).set(value)
    steps = Gauge("dal_nightly_step_seconds", "By step", ["study", "step"], registry=registry)
    for step, spent in list(night.seconds.items()):
        steps.labels(study, step).set(spent)
    with replacing(config.metrics or config.outbox / "metrics.prom") as file:
        file.write(generate_latest(registry))


def _of_the_run(night: Night, code: int, seconds: float) -> Iterator[Reading]:
    yield "nightly_exit_code", "Of the last run", code
    yield "nightly_last_run_timestamp_seconds", "When the last run ended", time.time()
    yield "nightly_duration_seconds", "Of the last run", seconds
    yield "nightly_files_read", "Inbox files that the last run read", len(night.taken.read)
    yield "nightly_files_waiting", "Inbox files that were not yet whole", len(night.taken.waiting)
    aside = Inbox(night.config.inbox).aside()
    yield "nightly_files_set_aside", "Bad files that are still in set-aside/", len(aside)


def _of_the_study(now: Snapshot) -> Iterator[Reading]:
    status = views.status(now)
    for name in ("rows", "labelled", "pending", "free", "rounds"):
        yield name, "As in dal status", status[name]
    if not now.history.task.numeric:
        yield "classes", "Classes that have a label", len(status["classes"])
    measure = now.history.task.measure
    for name in ("estimate", "low", "high") if status[measure] else ():
        yield f"{measure}_{name}", "At the latest audited round", status[measure][name]
    finished = max(slots.delivered(now.history, slots.ALL).values(), default=None)
    moment = finished.timestamp() if finished else 0
    yield "nightly_last_success_timestamp_seconds", "When a slot was last finished", moment
    for round, outcome in list(slots.decisions(now.history).values())[-1:]:
        rows = len(now.history.picks_of(round)) if round else 0
        yield "nightly_batch_rows", "Rows that the latest slot selected", rows
        stopped = outcome in ("budget", "target")
        yield "nightly_stopped", "1 if the label budget or the target is reached", stopped
