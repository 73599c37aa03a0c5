"""The log of a run: one JSON object a line, on stderr."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from dal import progress
from dal.errors import DalWarning


class Log:
    def __init__(self, **context: Any) -> None:
        self._context = context

    def __call__(self, event: str, level: str = "info", **facts: Any) -> None:
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": level, "event": event, **self._context, **facts}
        with suppress(OSError):  # a log on a full disk must not hide the exit code
            sys.stderr.write(json.dumps(line, default=str) + "\n")
            sys.stderr.flush()

    def begin(self, name: str) -> None:
        self("stage_began", stage=name)

    def advance(self, name: str, share: float) -> None:
        pass

    def end(self, name: str, seconds: float, failed: bool) -> None:
        if not failed:
            self("stage_ended", stage=name, seconds=round(seconds, 3))

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Stages and warnings go to this log too."""
        with warnings.catch_warnings(), progress.listening(self):
            warnings.simplefilter("default", DalWarning)
            warnings.showwarning = lambda message, *_, **__: self(
                "note", "warning", message=message
            )
            yield
