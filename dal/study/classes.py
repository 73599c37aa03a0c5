"""The classes of a study: declared, renamed and merged."""

import os
import warnings
from typing import Any

from dal.errors import DalError, DalWarning, listed, nearest_hint
from dal.formats import harmonise, read_classes
from dal.formats.cells import is_empty
from dal.formats.classes import UndeclaredError, spelling
from dal.formats.labels import Answer
from dal.formats.numeric_labels import readings
from dal.study.history import History, encode
from dal.study.tasks import Task
from dal.study.workspace import Workspace

FEWEST_MEASUREMENTS = 5


def declared_in(source: Any, task: Task) -> list[Any] | None:
    if source is None:
        return None
    task.need_classes("--classes")
    if isinstance(source, str) and "," in source and not os.path.exists(source):
        raise DalError(f"--classes takes a file with one class a line, and {source} does not exist")
    return read_classes(source)


def warn_of_measurements(labels: list[Any]) -> None:
    """The task is fixed at `init`, so whoever forgot it must learn so with the first labels."""
    classes = set(labels)
    if len(classes) < max(FEWEST_MEASUREMENTS, len(labels) / 2):
        return
    numbers = [list(readings(name).values()) for name in classes]
    if all(numbers) and 2 * sum(read[0] % 1 != 0 for read in numbers) > len(numbers):
        message = (
            "these labels look like measurements, but each is taken as a class; "
            "for numbers, make a study with --task regress"
        )
        warnings.warn(message, DalWarning, stacklevel=2)


def declared_anew(classes: list[Any], history: History) -> list[Any]:
    """A declaration must cover the classes in use, and takes their types."""
    classes = list(dict.fromkeys(harmonise(classes, history.classes)))
    if lacking := [name for name in history.classes if name not in classes]:
        raise DalError(f"--classes lacks {listed(lacking)}, which rows have; use dal rename first")
    return classes


def with_current_names(given: list[Answer], history: History, known: list[Any]) -> list[Answer]:
    """A batch that went out before a class was renamed comes back with its former name."""
    in_use = set(map(spelling, known))
    former = {old: new for old, new in history.former_names().items() if old not in in_use}
    if not former:
        return given
    texts = [None if answer.label is None else spelling(answer.label) for answer in given]
    for old in sorted(former.keys() & texts):
        message = f"{old!r} is recorded as {former[old]!r}, to which it was renamed"
        warnings.warn(message, DalWarning, stacklevel=2)
    pairs = zip(given, texts, strict=True)
    return [a._replace(label=former[text]) if text in former else a for a, text in pairs]


def rename(work: Workspace, olds: list[Any], new: Any) -> list[Any]:
    """The ids of the rows that had one of these labels."""
    if is_empty(new):
        raise DalError("the new name of a class cannot be empty")
    while True:
        now, segments = work.latest()
        now.history.task.need_classes("rename")
        declared = now.manifest["classes"]
        known = declared or now.history.classes
        gone = list(dict.fromkeys(_existing(old, known) for old in olds))
        (name,) = harmonise([new], [c for c in known if c not in gone or spelling(c) == str(new)])
        gone = [old for old in gone if encode([old]) != encode([name])]
        if not gone:
            raise DalError(f"the class is already called {name!r}")
        if declared:
            declared = list(dict.fromkeys(name if old in gone else old for old in declared))
        records = {"renames": {"old": encode(gone), "new": encode([name] * len(gone))}}
        if now.commit("rename", records, classes=declared):
            labels = now.history.all_labels
            return segments.list_ids(row for row, label in labels.items() if label in gone)


def _existing(name: Any, known: list[Any]) -> Any:
    try:
        return harmonise([name], known, closed=True)[0]
    except UndeclaredError:
        hint = nearest_hint(name, map(str, known))
        others = listed(known, shown=20) or "none yet"
        raise DalError(f"there is no class {name!r}{hint}; there are {others}") from None
