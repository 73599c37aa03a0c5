"""Runs a night under its time limit, and ends it with a last line, metrics and an exit code."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from dal.errors import DalError
from dal.nightly import codes
from dal.nightly.config import Config
from dal.nightly.log import Log
from dal.nightly.metrics import write_metrics
from dal.nightly.night import Night

# What the metrics may take once the time is up: the disk that they go to may be what hangs.
LAST_WORDS_SECONDS = 10


def run(config: Config, slot: str) -> int:
    """Gives the exit code. At the time limit or on SIGTERM, it ends the whole process instead."""
    log, started = Log(slot=slot), time.monotonic()
    night = Night(config, slot, log)

    def end(code: int, **facts: Any) -> int:
        seconds, went_well = time.monotonic() - started, code in (codes.DONE, codes.SET_ASIDE)
        event, level = ("finished", "info") if went_well else ("failed", "error")
        facts |= {"seconds": round(seconds, 3), "cpu_seconds": round(time.process_time(), 3)}
        log(event, level, exit_code=code, **facts)
        try:
            write_metrics(night, code, seconds)
        except (DalError, OSError) as error:
            log("metrics_not_written", "error", error=error)
            return codes.STORAGE if went_well else code
        return code

    log("started", study=config.study)
    with log.catching(), _cut_short(config.schedule.time_limit_minutes, end):
        try:
            night.run()
        except Exception as error:
            expected = isinstance(error, DalError | OSError)
            detail = {} if expected else {"traceback": traceback.format_exc()}
            return end(codes.code_of(error), error=error if expected else repr(error), **detail)
        return end(codes.SET_ASIDE if night.taken.set_aside else codes.DONE)


@contextmanager
def _cut_short(minutes: float, end: Callable[..., int]) -> Iterator[None]:
    """Threads in BLAS cannot be interrupted, but every change survives a sudden exit."""

    def abort(code: int, error: str) -> None:
        last_words = threading.Thread(target=end, args=[code], kwargs={"error": error})
        last_words.start()
        last_words.join(LAST_WORDS_SECONDS)
        os._exit(code)

    late = f"the time limit of {minutes:g} minutes has passed; a rerun keeps the finished stages"
    timer = threading.Timer(60 * minutes, abort, [codes.TIME_LIMIT, late])
    before = signal.signal(signal.SIGTERM, lambda *_: abort(codes.TERMINATED, "ended by SIGTERM"))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGTERM, before)
