"""Night after night on a growing pool, in which a new class turns up."""

import os
from pathlib import Path

import pandas as pd

from scripts.faulting.runs import Run, Site, draw

FIRST_ROWS, ARRIVING = 8000, 400
NEW_FROM, NEW_SHARE, FOUND_WITHIN = 20, 0.01, 5
# Per row of the pool, the last ten nights may cost this much more than nights 11 to 20.
SLACK = 1.25


def simulated(folder: Path, seed: int, count: int) -> str:
    site, record = Site(folder / "site"), folder / "nights.csv"
    parts = [draw(seed, 0, FIRST_ROWS)] + [_arriving(seed, n) for n in range(1, count + 1)]
    truth = pd.concat(parts).set_index("id")["truth"]
    if not site.root.exists():
        Site.make(site.root, parts[0])
        record.write_text("night,rows,cpu_seconds,bytes,new\n")
    for night in range(len(pd.read_csv(record)) + 1, count + 1):
        parts[night].drop(columns="truth").to_parquet(site.rows / f"{night}.parquet")
        measures = _night(site, night, truth)
        with record.open("a") as file:
            print(night, FIRST_ROWS + night * ARRIVING, *measures, sep=",", file=file)
    return _judged(pd.read_csv(record, index_col="night"))


def _arriving(seed: int, night: int) -> pd.DataFrame:
    first = FIRST_ROWS + (night - 1) * ARRIVING
    return draw(seed, first, ARRIVING, NEW_SHARE * (night >= NEW_FROM))


def _night(site: Site, night: int, truth: pd.Series) -> tuple[float, int, int]:
    """Its CPU time, the size of the study, and the rows of the new class in its batch."""
    _let_a_day_pass(site.study)
    run = Run("nightly", site.config, "--slot", night)
    (seconds,) = (line["cpu_seconds"] for line in run.events() if "exit_code" in line)
    run.succeed()
    ids = pd.read_csv(site.outbox / f"batch-{night}.csv")["id"]
    assert len(ids) == 100
    truth[ids].rename("label").to_csv(site.labels / f"{night}.csv", index_label="id")
    size = sum(path.stat().st_size for path in site.study.rglob("*") if path.is_file())
    return seconds, size, int((truth[ids] == "new").sum())


def _let_a_day_pass(study: Path) -> None:
    """Replaced logs and manifests are kept for a day, by the times of their files."""
    for path in study.rglob("*"):
        os.utime(path, (path.stat().st_mtime - 24 * 3600,) * 2)


def _judged(nights: pd.DataFrame) -> str:
    if len(nights) < NEW_FROM + 10:
        return f"{len(nights)} nights ran, too few to judge"
    found = nights.index[nights["new"] > 0].min()
    early, late = nights[10:20].median(), nights[-10:].median()
    growth = late / early
    result = (
        f"The class that arrives from night {NEW_FROM} is in the batch of night {found}. From "
        f"nights 11-20 to the last ten of {len(nights)}, the pool grew {growth['rows']:.2f}×, "
        f"a night's CPU time {growth['cpu_seconds']:.2f}× (to {late['cpu_seconds']:.1f} s) "
        f"and the study {growth['bytes']:.2f}× (to {late['bytes'] / 1e6:.1f} MB)"
    )
    assert found < NEW_FROM + FOUND_WITHIN, result
    assert max(growth["cpu_seconds"], growth["bytes"]) <= SLACK * growth["rows"], result
    return result
