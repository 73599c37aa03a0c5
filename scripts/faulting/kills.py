"""Commands that are killed at random moments, and runs that race for one slot."""

import signal
import time
from collections import Counter
from pathlib import Path

import numpy as np

from scripts.faulting import stores
from scripts.faulting.runs import PROCESSES, Run, Site

COMMANDS = ("label", "append", "select", "nightly")
ROWS = 600


def at_random_moments(
    folder: Path, seed: int, kills: int, commands: tuple[str, ...] = COMMANDS
) -> str:
    """A kill that comes after the command has ended is checked too, but does not count."""
    origin, random = Site.in_the_evening(folder / "origin", seed, ROWS), np.random.default_rng(seed)
    Run("status", origin.study).succeed()  # so that no timing includes the start of the fork server
    late = Counter[str]()
    for index, name in enumerate(commands):
        calm, started = origin.copy(folder / "calm"), time.monotonic()
        Run(*calm.command(name)).succeed()
        seconds, expected = time.monotonic() - started, calm.outcome()
        left = len(range(index, kills, len(commands)))
        while left:
            site = origin.copy(folder / "killed")
            code = _killed(site, name, random.uniform(0, seconds))
            assert site.answers() >= (calm if code == 0 else origin).answers(), name
            assert not site.open().verify().damaged, name
            changed = len(list(site.study.glob("manifests/*.json"))) > 2
            finish(site, name)
            assert site.answers() == calm.answers() and site.outcome() == expected, name
            left -= code != 0
            late[name] += changed and code != 0
    return (
        f"{kills} kills, {late.total()} of them after a commit: no label lost, every study sound, "
        "every batch as undisturbed"
    )


def _killed(site: Site, name: str, delay: float) -> int | None:
    run = Run(*site.command(name))
    run.process.join(delay)
    run.process.kill()
    assert run.wait() in (0, -signal.SIGKILL), run.said
    return run.process.exitcode


def finish(site: Site, name: str) -> None:
    if name == "select" and site.open().status()["rounds"]:
        Run("batch", site.study, "--out", site.outbox / "batch-night.csv").succeed()
    else:
        Run(*site.command(name)).succeed()


def one_slot_at_once(
    folder: Path, seed: int, count: int = 8, rows: int = ROWS, url: str = ""
) -> str:
    calm = Site.in_the_evening(folder / "calm", seed, rows)
    site, barrier = calm.copy(folder / "raced"), PROCESSES.Barrier(count)
    if url:
        site.move_study(url)
    Run(*calm.command("nightly")).succeed()
    for run in [Run(*site.command("nightly"), start=barrier) for _ in range(count)]:
        run.succeed()
    outcome = site.outcome()
    assert outcome == calm.outcome() and outcome["rounds"] == 1
    return f"{count} runs at once all ended with 0: one batch, that of a run alone"


def one_slot_on_s3(folder: Path, seed: int) -> str:
    with stores.serving() as endpoint, stores.pointed_at(endpoint):
        return one_slot_at_once(folder, seed, url=f"s3://{stores.BUCKET}/study")
