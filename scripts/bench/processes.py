"""Runs commands and clusters as a user would, and measures them."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float = 0.0
    peak_gib: float = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, max(self.peak_gib, other.peak_gib))


def timed(module: str, *arguments: object) -> Cost:
    """Run `python -m module` in a process of its own, from its start to its exit."""
    # A child starts with its parent's peak, so that is first reset to the parent's present size.
    Path("/proc/self/clear_refs").write_text("5")
    command, start = [sys.executable, "-m", module, *map(str, arguments)], time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        lines = output.read()
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{lines}")
    cost = Cost(time.perf_counter() - start, usage.ru_maxrss / 2**20)
    shown = " ".join(Path(word).name for word in command[2:])
    print(f"{cost.seconds:7.2f} s {cost.peak_gib:5.2f} GiB  {shown}", file=sys.stderr, flush=True)
    for stage in re.findall(r"^.+: [\d.]+ s$", lines, re.MULTILINE):
        print(f"{'':20}{stage}", file=sys.stderr, flush=True)
    return cost


@contextmanager
def dask_cluster(folder: Path, workers: int = 2, memory_limit: str = "auto") -> Iterator[Path]:
    """`dask scheduler` and single-thread `dask worker` processes. Gives the scheduler file."""
    from distributed import Client

    address = Path(tempfile.mkdtemp(dir=folder)) / "scheduler.json"
    shared = ["--host", "127.0.0.1", "--scheduler-file", str(address), "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1", "--memory-limit", memory_limit]
    roles = [["scheduler", "--port", "0"], *[worker] * workers]
    commands = [[sys.executable, "-m", "dask", *role, *shared] for role in roles]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    try:
        with Client(scheduler_file=str(address)) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()
