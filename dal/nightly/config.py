"""The configuration of `dal nightly`. All of it is checked before anything is done."""

import os
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from math import inf
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from dask.utils import parse_bytes

from dal.blocks.cluster import LEAST_MEMORY
from dal.errors import DalError, DamagedError
from dal.formats.paths import PathLike, existing, reading
from dal.limits import LIMITS
from dal.nightly.keys import at_least, fill, one_of, rule
from dal.store import Folder
from dal.study.selection import Request
from dal.study.snapshot import Snapshot, is_within

# No name has a colon, as it becomes part of a file's name.
SLOTS = {"day": "%Y-%m-%d", "week": "%G-W%V", "hour": "%Y-%m-%dT%H", "minute": "%Y-%m-%dT%H%M"}


def _is_cron(text: str) -> bool:
    try:
        return len(text.split()) == 5 and any(CronSim(text, datetime.now()))
    except CronSimError:
        return False


def _is_enough_memory(size: str) -> bool:
    try:
        return parse_bytes(size) >= LEAST_MEMORY
    except ValueError:
        return False


@dataclass(frozen=True)
class Schedule:
    timezone: str = rule("UTC", "a name like Europe/Paris", lambda z: z in available_timezones())
    slot: str = one_of(*SLOTS)
    time_limit_minutes: float = rule(240, "above 0 and under a million", lambda m: 0 < m < 1e6)
    cron: str = rule("0 2 * * *", "five cron fields, like '0 2 * * *'", _is_cron)


@dataclass(frozen=True)
class Intake:
    settle_minutes: float = at_least(0, 5)
    invalid: str = one_of("error", "skip")
    id_column: str = "id"
    label_column: str = "label"


@dataclass(frozen=True)
class Batch:
    size: int = at_least(1, 100, LIMITS["rows in a batch"])
    strategy: str = "auto"
    seed: int = rule(0, "at least 0", lambda seed: seed >= 0)
    audit: float = at_least(0, 0, 1)
    format: str = one_of("csv", "xlsx", "parquet", "jsonl", "label-studio")
    release_after_days: float = at_least(0, 7, 36_500)

    def request(self, task: str) -> Request:
        return Request(
            self.size, self.strategy, self.seed, None, self.audit, None, None, None, task
        )


@dataclass(frozen=True)
class Predictions:
    format: str = one_of("csv", "parquet", "jsonl")
    model: str = "auto"
    open_set: str = "auto"
    false_alarm_rate: float = 0.01

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "format"}


@dataclass(frozen=True)
class Stop:
    label_budget: int | None = at_least(0, None)
    target_accuracy: float | None = rule(None, "between 0 and 1", lambda share: 0 < share < 1)
    target_error: float | None = rule(None, "above 0 and finite", lambda error: 0 < error < inf)


@dataclass(frozen=True)
class Cluster:
    scheduler: str | None = None
    scheduler_file: Path | None = None
    workers: int | None = at_least(1, None, 10_000)
    memory_limit: str | None = rule(None, "a size like 4GB, from 250MB", _is_enough_memory)


@dataclass(frozen=True)
class Config:
    study: Folder
    inbox: Path
    outbox: Path
    metrics: Path | None = None
    schedule: Schedule = Schedule()
    intake: Intake = Intake()
    batch: Batch = Batch()
    predictions: Predictions = Predictions()
    stop: Stop = Stop()
    cluster: Cluster = Cluster()


def read_config(location: PathLike) -> Config:
    path = existing(location)
    if path.is_dir():
        raise DalError(f"{path} is a folder; give the TOML file that names study, inbox and outbox")
    with reading(path):
        table = tomllib.loads(path.read_text("utf-8-sig"))
    faults: list[str] = []
    config = fill(Config, table, path.absolute().parent, faults)
    if faults := faults or [
        *_folder_faults(config),
        *_option_faults(config),
        *_task_faults(config),
    ]:
        raise DalError(f"{path}: {'; '.join(faults)}")
    return config


def _folder_faults(config: Config) -> Iterator[str]:
    folders = {"inbox": config.inbox, "outbox": config.outbox}
    for name, folder in (folders | {"metrics": (config.metrics or Path()).parent}).items():
        if getattr(config, name) and not (folder.is_dir() and os.access(folder, os.W_OK)):
            yield f"{name} needs a folder that exists and may be written to, unlike {folder}"
    if config.metrics and config.metrics.suffix != ".prom":
        yield "metrics must name a file that ends in .prom"
    study = [Path(config.study.path)] if config.study.is_local else []
    if any(map(Folder.at(config.inbox).holds, [*study, config.outbox])):
        yield "neither the study nor the outbox may lie in the inbox"
    if any(is_within(config.study, box) for box in folders.values()):
        yield "neither the inbox nor the outbox may lie among the study's own files"


def _option_faults(config: Config) -> Iterator[str]:
    cluster = config.cluster
    if [cluster.scheduler, cluster.scheduler_file, cluster.workers].count(None) < 2:
        yield "give only one of cluster.scheduler, cluster.scheduler_file and cluster.workers"
    if cluster.memory_limit and not cluster.workers:
        yield "cluster.memory_limit needs cluster.workers"


def _task_faults(config: Config) -> Iterator[str]:
    from dal.pipeline import check_prediction

    try:
        task = Snapshot.latest(config.study).history.task
    except (DamagedError, OSError):  # for the run to report, in its log and its metrics
        return
    except DalError as error:
        yield str(error)
        return
    targets = {"accuracy": config.stop.target_accuracy, "error": config.stop.target_error}
    for measure in filter(targets.get, targets):
        if measure != task.measure:
            yield (
                f"stop.target_{measure} has no meaning for a study made with --task {task.name}; "
                f"use stop.target_{task.measure}"
            )
        elif not config.batch.audit:
            yield f"stop.target_{measure} needs batch.audit, as only audits measure {measure}"
    try:
        config.batch.request(task.name)
        check_prediction(**config.predictions.keywords(), task=task.name)
    except DalError as error:
        yield str(error)
