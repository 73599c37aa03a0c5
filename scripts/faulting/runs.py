"""Commands as real processes, and the small sites that they work on."""

import json
import multiprocessing
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import dask
import numpy as np
import pandas as pd

from dal import Study
from dal.cli import main
from dal.store import Folder

# Forking from a server that has the libraries loaded saves each process seconds of imports,
# and so a kill at a random moment falls into real work.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["dal.pipeline", "distributed", "scripts.faulting.warm"])
COLUMNS, CLASSES = 16, 8
CONFIG = 'study = "study"\ninbox = "inbox"\noutbox = "outbox"\n[intake]\nsettle_minutes = 0\n'


def _command(arguments: list[str], output: Any, settings: Any, start: Any, variables: Any) -> None:
    os.environ.clear()
    os.environ.update(variables)
    for stream in (1, 2):
        os.dup2(output.fileno(), stream)
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1)
    dask.config.set(settings)
    if start:
        start.wait()
    sys.exit(main(arguments))


class Run:
    """`dal ARGUMENTS`, started at once or when the barrier `start` opens."""

    def __init__(self, *arguments: object, settings: Any = None, start: Any = None) -> None:
        self._pipe, output = PROCESSES.Pipe(duplex=False)
        given = list(map(str, arguments)), output, settings or {}, start, dict(os.environ)
        self.process, self.said = PROCESSES.Process(target=_command, args=given), ""
        self.process.start()
        output.close()
        self._lines = os.fdopen(self._pipe.fileno(), closefd=False)

    def events(self) -> Iterator[dict[str, Any]]:
        """The lines of a nightly log, as they come."""
        for line in self._lines:
            self.said += line
            if line.startswith("{") and line.endswith("}\n"):
                yield json.loads(line)

    def wait(self) -> int | None:
        self.said += self._lines.read()
        self.process.join()
        return self.process.exitcode

    def succeed(self) -> None:
        assert self.wait() == 0, self.said


def draw(seed: int, first: int, count: int, new_share: float = 0) -> pd.DataFrame:
    """Rows of overlapping classes, with their truth. The class `new` is placed like any other."""
    centres = np.random.default_rng(seed).normal(size=(CLASSES + 1, COLUMNS))
    random = np.random.default_rng([seed, first, count])
    classes = random.integers(CLASSES, size=count)
    classes[random.permutation(count)[: round(new_share * count)]] = CLASSES
    table = pd.DataFrame(centres[classes] + random.normal(size=(count, COLUMNS))).add_prefix("x")
    names = np.array([*(f"class {number}" for number in range(CLASSES)), "new"])
    return table.assign(id=[f"r{first + row}" for row in range(count)], truth=names[classes])


class Site:
    """A study, its inbox and outbox, and their configuration."""

    def __init__(self, root: Path) -> None:
        self.root, self.config = root, root / "nightly.toml"
        self.study: Any = root / "study"
        self.rows, self.labels = root / "inbox/rows", root / "inbox/labels"
        self.outbox = root / "outbox"

    @classmethod
    def make(cls, root: Path, pool: pd.DataFrame) -> Self:
        site = cls(root)
        for folder in (site.rows, site.labels, site.outbox):
            folder.mkdir(parents=True)
        site.config.write_text(CONFIG)
        Study.create(site.study, pool.drop(columns="truth"))
        return site

    @classmethod
    def in_the_evening(cls, root: Path, seed: int, rows: int) -> Self:
        """It has 40 labels, and its inbox has 60 more and a tenth more rows."""
        pool = draw(seed, 0, rows)
        site, answers = (
            cls.make(root, pool),
            pool[["id", "truth"]].set_axis(["id", "label"], axis=1),
        )
        site.open().label(answers[:40])
        answers[40:100].to_csv(site.labels / "day.csv", index=False)
        draw(seed, rows, rows // 10).drop(columns="truth").to_parquet(site.rows / "day.parquet")
        return site

    def copy(self, root: Path) -> Self:
        shutil.rmtree(root, ignore_errors=True)
        return type(self)(shutil.copytree(self.root, root))

    def move_study(self, url: str) -> None:
        for file in filter(Path.is_file, self.study.rglob("*")):
            Folder.at(url).put(str(file.relative_to(self.study)), file.read_bytes())
        shutil.rmtree(self.study)
        self.config.write_text(CONFIG.replace('"study"', f'"{url}"'))
        self.study = url

    def open(self) -> Study:
        return Study.open(self.study)

    def command(self, name: str) -> list[object]:
        return {
            "label": ["label", self.study, self.labels / "day.csv"],
            "append": ["append", self.study, self.rows / "day.parquet"],
            "select": ["select", self.study, "-n", 100, "--out", self.outbox / "batch-night.csv"],
            "nightly": ["nightly", self.config, "--slot", "night"],
        }[name]

    def answers(self) -> set[tuple[str, str]]:
        return set(self.open().labels().itertuples(index=False, name=None))

    def outcome(self) -> dict[str, Any]:
        """All that a disturbance must not change, with the next batch if none is written."""
        study, written = self.open(), self.outbox / "batch-night.csv"
        status = study.status()
        batch = (
            written.read_text() if status["rounds"] else study.select(100, dry_run=True).to_csv()
        )
        files = sorted(path.name for path in self.outbox.glob("[!.]*"))
        counts = {name: status[name] for name in ("rows", "rounds", "pending")}
        return counts | {"answers": len(study.history()), "batch": batch, "files": files}
