"""What the user sees. Results go to stdout; progress and notes go to stderr."""

import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dal import progress
from dal.errors import DalWarning, listed


def one_line(text: object) -> str:
    """Users' text with line breaks and terminal controls spelled out, so that it stays text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text).strip())


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def tallied(counts: dict[str, int]) -> str:
    """Those that are not zero, each after a comma."""
    return "".join(f", {count:,} {what}" for what, count in counts.items() if count)


def say(text: str) -> None:
    print(one_line(text))


def say_features(columns: list[str] | None) -> None:
    if columns:
        say(f"Features come from: {listed(columns, shown=20)}.")


def say_next(purpose: str, *words: object) -> None:
    """End with a command that can be pasted into a shell."""
    say(f"Next, {purpose}: {shlex.join(['dal', *map(str, words)])}")


def note(text: object) -> None:
    print(f"note: {one_line(text)}", file=sys.stderr)


class Lines:
    """Progress for a log: a line when a stage begins, and another when a long one ends."""

    def begin(self, name: str) -> None:
        print(f"{name} ...", file=sys.stderr, flush=True)

    def advance(self, name: str, share: float) -> None:
        pass

    def end(self, name: str, seconds: float, failed: bool) -> None:
        if seconds >= 1 and not failed:
            print(f"{name}: {seconds:.1f} s", file=sys.stderr, flush=True)


class Bars(Lines):
    """Progress for a terminal: a bar for each running stage."""

    def __init__(self) -> None:
        self._bars: Any = None

    def begin(self, name: str) -> None:
        if self._bars is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

            columns = TextColumn("{task.description}", markup=False), BarColumn()
            self._bars = Progress(
                *columns,
                TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bars.start()
        self._bars.add_task(name, total=None)

    def advance(self, name: str, share: float) -> None:
        self._bars.update(self._bars.task_ids[-1], total=1, completed=share)

    def end(self, name: str, seconds: float, failed: bool) -> None:
        self._bars.remove_task(self._bars.task_ids[-1])
        if not self._bars.task_ids:
            self._bars.stop()
            self._bars = None
        super().end(name, seconds, failed)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show stages, and print dal's warnings as plain notes, each once."""
    show_others = warnings.showwarning
    shown: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if not issubclass(category, DalWarning):
            show_others(message, category, *where)
        elif str(message) not in shown:
            shown.add(str(message))
            note(message)

    with warnings.catch_warnings(), progress.listening(Bars() if sys.stderr.isatty() else Lines()):
        warnings.simplefilter("always", DalWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield
