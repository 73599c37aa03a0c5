"""Watches the memory of some processes, and the size of a folder, from a thread."""

import subprocess
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

GIB = 2**30


class Watch(threading.Thread):
    """Of this process's descendants. Peaks are the kernel's own, so no spike is missed."""

    def __init__(self, folder: Path) -> None:
        super().__init__(daemon=True)
        self.folder, self.disk_gib, self._ended = folder, 0.0, threading.Event()
        self.peaks_gib: dict[str, dict[int, float]] = defaultdict(dict)

    def run(self) -> None:
        while not self._ended.wait(2):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error, OSError, IndexError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peak = int(status.split("VmHWM:")[1].split()[0]) / 2**20
                    self.peaks_gib[_role(" ".join(process.cmdline()))][process.pid] = peak
            self.disk_gib = max(self.disk_gib, size_gib(self.folder))

    def peak_gib(self, role: str) -> float:
        return max(self.peaks_gib[role].values(), default=0.0)

    def __enter__(self) -> "Watch":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self.join()


def size_gib(folder: Path) -> float:
    sizes = subprocess.run(["du", "-sb", folder], capture_output=True, text=True).stdout
    return int(sizes.split()[0]) / GIB if sizes else 0.0


def _role(command: str) -> str:
    marks = {"scheduler": "dask scheduler", "worker": "spawn_main"}
    return next((role for role, mark in marks.items() if mark in command), "other")
