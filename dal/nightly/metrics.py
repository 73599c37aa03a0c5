"""How the last run went and how the study stands, as a Prometheus text file."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from dal.errors import DalError
from dal.formats.writing import replacing
from dal.nightly import aside
from dal.nightly.night import Night
from dal.study import slots, views
from dal.study.snapshot import Snapshot

# A gauge's name, its meaning, and its value.
Reading = tuple[str, str, float]
_SUCCESS = "nightly_last_success_timestamp_seconds", "When a slot was last finished"
_STEPS = "nightly_step_seconds"
# A run that finds its slot finished leaves these as the run that did the work wrote them.
_OF_THE_WORK = ("nightly_duration_seconds", "nightly_files_read", "nightly_files_waiting")


def write_metrics(night: Night, code: int, seconds: float) -> None:
    config, registry = night.config, CollectorRegistry()
    path, spent = config.metrics or config.outbox / "metrics.prom", dict(night.seconds)
    samples = _earlier(path)
    earlier = {sample.name.removeprefix("dal_"): sample.value for sample in samples}
    readings = list(_of_the_run(night, code, seconds))
    if night.was_finished:
        readings = [(n, m, earlier.get(n, v) if n in _OF_THE_WORK else v) for n, m, v in readings]
        spent = {s.labels["step"]: s.value for s in samples if s.name == f"dal_{_STEPS}"}
    try:
        readings += list(_of_the_study(Snapshot.latest(config.study)))
    except (DalError, OSError):  # an alert on this gauge's age would fall silent without it
        readings.append((*_SUCCESS, earlier.get(_SUCCESS[0], 0)))
    # Unlike the study's own name, its path keeps two studies on one host apart.
    study = os.path.realpath(config.study.path) if config.study.is_local else config.study.path
    for name, meaning, value in readings:
        Gauge(f"dal_{name}", meaning, ["study"], registry=registry).labels(study).set(value)
    steps = Gauge(f"dal_{_STEPS}", "By step", ["study", "step"], registry=registry)
    for step, value in spent.items():
        steps.labels(study, step).set(value)
    with replacing(path) as file:
        file.write(generate_latest(registry))


def _earlier(path: Path) -> list[Sample]:
    with suppress(OSError, ValueError):
        families = text_string_to_metric_families(path.read_text("utf-8"))
        return [sample for family in families for sample in family.samples]
    return []


def _of_the_run(night: Night, code: int, seconds: float) -> Iterator[Reading]:
    yield "nightly_exit_code", "Of the last run", code
    yield "nightly_last_run_timestamp_seconds", "When the last run ended", time.time()
    yield "nightly_duration_seconds", "Of the last run", seconds
    yield "nightly_files_read", "Inbox files that the last run read", len(night.taken.read)
    yield "nightly_files_waiting", "Inbox files that were not yet whole", len(night.taken.waiting)
    bad = aside.files(night.config.inbox)
    yield "nightly_files_set_aside", "Bad files that are still in set-aside/", len(bad)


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
    yield *_SUCCESS, moment
    for round, outcome in list(slots.decisions(now.history).values())[-1:]:
        rows = len(now.history.picks_of(round)) if round else 0
        yield "nightly_batch_rows", "Rows that the latest slot selected", rows
        stopped = outcome in ("budget", "target")
        yield "nightly_stopped", "1 if the label budget or the target is reached", stopped
