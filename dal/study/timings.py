"""Where the time of a round went."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dal import progress

OTHER = "Other"


class Stopwatch:
    """Sums the seconds of each stage without those of the stages inside it, and passes all on."""

    def __init__(self, listener: progress.Listener | None) -> None:
        self._listener, self._running, self._since = listener, [OTHER], time.perf_counter()
        self._seconds: dict[str, float] = defaultdict(float)

    def begin(self, name: str) -> None:
        self._lap()
        # Without a note in brackets or a range of columns, a stage has one name in every round.
        self._running.append(re.sub(r" \(.*| \d+ to \d+$", "", name))
        if self._listener:
            self._listener.begin(name)

    def advance(self, name: str, share: float) -> None:
        if self._listener:
            self._listener.advance(name, share)

    def end(self, name: str, seconds: float, failed: bool) -> None:
        self._lap()
        self._running.pop()
        if self._listener:
            self._listener.end(name, seconds, failed)

    def seconds(self) -> dict[str, float]:
        self._lap()
        return dict(self._seconds)

    def _lap(self) -> None:
        before, self._since = self._since, time.perf_counter()
        self._seconds[self._running[-1]] += self._since - before


@contextmanager
def timed() -> Iterator[Stopwatch]:
    watch = Stopwatch(progress.current_listener())
    with progress.listening(watch):
        yield watch


def as_records(seconds: dict[str, float], round: int) -> dict[str, Any]:
    return {"round": [round] * len(seconds), "stage": [*seconds], "seconds": [*seconds.values()]}
