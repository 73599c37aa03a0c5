"""Commands on a real file system that fills up under them."""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from scripts.faulting.kills import COMMANDS, ROWS, finish
from scripts.faulting.runs import Run, Site


def filled(folder: Path, seed: int) -> str:
    (folder / "disk").mkdir(parents=True)
    inside = [sys.executable, "-m", "scripts.faulting.disks", str(folder), str(seed)]
    namespace = ["unshare", "--map-root-user", "--mount"]
    root = Path(__file__).parents[2]
    return subprocess.check_output([*namespace, *inside], cwd=root, text=True).strip()


def _on_a_small_disk(folder: Path, seed: int) -> str:
    """Each command gets ever more room, until it has enough."""
    disk, random = folder / "disk", np.random.default_rng(seed)
    subprocess.check_call(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk])
    origin, failures = Site.in_the_evening(folder / "origin", seed, ROWS), 0
    for name in COMMANDS:
        calm = origin.copy(folder / "calm")
        Run(*calm.command(name)).succeed()
        expected = calm.outcome()
        for step in itertools.count():
            site = origin.copy(disk / "site")
            room = int(4096 * (2 ** (step + random.uniform(0, 1)) - 2) * (step > 0))
            (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - room))
            run = Run(*site.command(name))
            code = run.wait()
            os.remove(disk / "filler")
            if code:
                _check_failure(origin, site, name, run)
                finish(site, name)
            assert site.outcome() == expected, name
            if not code:
                break
            failures += 1
    return f"{failures} commands met a full disk: each said so and left the study sound"


def _check_failure(origin: Site, site: Site, name: str, run: Run) -> None:
    assert run.process.exitcode == (6 if name == "nightly" else 1), run.said
    assert "No space left" in run.said and "Traceback" not in run.said, run.said
    assert not site.open().verify().damaged and site.answers() >= origin.answers()
    # A night keeps the steps that it finished, and a select says if its round is recorded.
    if name != "nightly" and "is recorded" not in run.said:
        assert site.open().status() == origin.open().status(), run.said


if __name__ == "__main__":
    print(_on_a_small_disk(Path(sys.argv[1]), int(sys.argv[2])))
