"""Takes an inbox's rows and labels into the study. Reading a file again changes nothing."""

from dataclasses import dataclass, field
from typing import Any

from dal.errors import DalError
from dal.nightly import codes
from dal.nightly.config import Config
from dal.nightly.inbox import LABELS, ROWS, Arrival, Inbox, Stamp, stamp_of
from dal.nightly.log import Log
from dal.study import Study


@dataclass
class Taken:
    read: list[Arrival] = field(default_factory=list)
    waiting: list[Arrival] = field(default_factory=list)
    set_aside: list[Arrival] = field(default_factory=list)


def take_in(study: Study, config: Config, log: Log, taken: Taken) -> None:
    """Rows go first, as the labels may be theirs."""
    inbox, seen = Inbox(config.inbox), _stamps(study)
    inbox.bring_back_changed()
    for kind in (ROWS, LABELS, ""):
        for arrival in inbox.arrivals(kind):
            if seen.get(ascii(arrival.name)) == arrival.stamp:
                continue
            if arrival.has_settled(config.intake.settle_minutes):
                _take(study, config, log, taken, kind, arrival)
            else:
                taken.waiting.append(arrival)
                log("file_waits", file=arrival.name)
    _remember(study, taken.read)


def _take(
    study: Study, config: Config, log: Log, taken: Taken, kind: str, arrival: Arrival
) -> None:
    try:
        facts = _read(study, config, kind, arrival)
    except Exception as error:
        if isinstance(error, MemoryError) or codes.code_of(error) != codes.FAILED:
            raise
        reason = str(error) if isinstance(error, DalError) else repr(error)
        if stamp_of(arrival.path) != arrival.stamp:
            log("file_waits", file=arrival.name)
        elif place := Inbox(config.inbox).set_aside(arrival, reason):
            taken.set_aside.append(arrival)
            log("file_set_aside", "error", file=arrival.name, reason=reason, moved_to=place)
    else:
        taken.read.append(arrival)
        log("file_read", file=arrival.name, **facts)


def _read(study: Study, config: Config, kind: str, arrival: Arrival) -> dict[str, Any]:
    intake = config.intake
    if kind == ROWS:
        added = study.append(arrival.path, invalid=intake.invalid)
        return vars(added) | {"new": len(added.new)}
    if kind == LABELS:
        done = study.label(
            arrival.path, id_column=intake.id_column, label_column=intake.label_column
        )
        return {what: len(ids) for what, ids in vars(done).items()} | {
            "new_classes": done.new_classes
        }
    raise DalError(f"put it in the inbox's folder {ROWS}/ or {LABELS}/, to say what it holds")


def _stamps(study: Study) -> dict[str, Stamp]:
    records = study.workspace.snapshot().history.read("intake").itertuples()
    return {record.file: Stamp(record.size, record.modified_ns) for record in records}


def _remember(study: Study, read: list[Arrival]) -> None:
    """With the stamp from before the reading, so that a file which grew meanwhile is read again."""
    columns = {
        "file": [ascii(arrival.name) for arrival in read],  # a name need not be valid UTF-8
        "size": [arrival.stamp.size for arrival in read],
        "modified_ns": [arrival.stamp.modified_ns for arrival in read],
    }
    while read and not study.workspace.snapshot().commit("nightly", {"intake": columns}):
        pass
