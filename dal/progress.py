"""Stages of long work, told to whoever listens. The library itself prints nothing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol


class Listener(Protocol):
    """Stages nest: one that begins inside another ends before it."""

    def begin(self, name: str) -> None: ...

    def advance(self, name: str, share: float) -> None: ...

    def end(self, name: str, seconds: float, failed: bool) -> None: ...


@dataclass
class _Stage:
    name: str
    passes: int
    passes_done: int = 0


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_stage: ContextVar[_Stage | None] = ContextVar("stage", default=None)


def current_listener() -> Listener | None:
    return _listener.get()


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def stage(name: str, passes: int = 1) -> Iterator[None]:
    """Name the work inside, which is expected to run about `passes` task graphs."""
    listener = _listener.get()
    if listener is None:
        yield
        return
    token, start, failed = _stage.set(_Stage(name, passes)), time.perf_counter(), True
    listener.begin(name)
    try:
        yield
        failed = False
    finally:
        _stage.reset(token)
        listener.end(name, time.perf_counter() - start, failed)


def report(done: int, total: int) -> None:
    """Note how many tasks of the running graph have finished."""
    listener, current = _listener.get(), _stage.get()
    if listener is None or current is None:
        return
    listener.advance(current.name, min(0.99, (current.passes_done + done / total) / current.passes))
    current.passes_done += done == total
