"""Names the slots, and keeps a cron schedule on a host that has no scheduler."""

import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from typing import NoReturn
from zoneinfo import ZoneInfo

from cronsim import CronSim

from dal.nightly.config import SLOTS, Schedule
from dal.nightly.log import Log

# A long sleep would not notice that the host was suspended, or its clock set.
LONGEST_SLEEP = 30


def slot_at(schedule: Schedule, moment: datetime) -> str:
    return moment.astimezone(ZoneInfo(schedule.timezone)).strftime(SLOTS[schedule.slot])


def next_run(schedule: Schedule, moment: datetime) -> datetime:
    """In the hour that repeats when clocks go back, cronsim may give a time that has passed."""
    times = CronSim(schedule.cron, moment.astimezone(ZoneInfo(schedule.timezone)))
    return next(when for when in times if when.timestamp() > moment.timestamp())


def is_due(schedule: Schedule, moment: datetime) -> bool:
    """Whether the slot of `moment` has had a cron time. Earlier slots are not made up for."""
    local = moment.astimezone(ZoneInfo(schedule.timezone))
    last = next(CronSim(schedule.cron, local, reverse=True))
    return slot_at(schedule, last) == slot_at(schedule, moment)


def serve(path: str, schedule: Schedule) -> NoReturn:
    """Each run is a process of its own, so that its failure or its memory ends with it."""
    log = Log()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    now = datetime.now(UTC)
    due = is_due(schedule, now)
    while True:
        if due:
            log("run_ended", exit_code=_run_once(path))
        wake = next_run(schedule, now)  # from before the run, which may have outlasted a cron time
        log("waiting", until=wake.isoformat())
        while (left := wake.timestamp() - time.time()) > 0:
            time.sleep(min(left, LONGEST_SLEEP))
        now = datetime.now(UTC)
        due = slot_at(schedule, wake) == slot_at(schedule, now) or is_due(schedule, now)


def _run_once(path: str) -> int:
    with subprocess.Popen([sys.executable, "-m", "dal", "nightly", "--", path]) as process:
        try:
            return process.wait()
        finally:
            process.terminate()
