"""Runs a night on five hosts that share no folder, and counts the bytes between them by stage.

    python -m scripts.hosts [--rows N] [--pool NAME] [--work FOLDER] [plain | delay | cut ...]

The hosts are network namespaces that it makes and removes: an S3 server, a scheduler, two workers
and the client. It needs Linux, root, `ip`, `tc`, `openssl` and SeaweedFS's `weed`. The exit code is
1 unless each night gives the batch that one machine gives.
"""

import argparse
import shutil
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))  # for `python scripts/hosts.py`

from scripts.bench.pools import load
from scripts.faulting.runs import COLUMNS, draw
from scripts.hosting import night
from scripts.hosting.network import Network

PARTS = ("plain", "delay", "cut")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    add("--rows", type=int, default=100_000)
    add("--pool", help="take the first rows of this pool of the benchmarks, not synthetic ones")
    add("--delay-ms", type=float, default=5, help="in the part delay, on all that a host sends")
    add("--cut-in", default="Propagating labels", help="the stage in which the part cut does it")
    add("--work", type=Path, help="keep the hosts' folders and logs here, and reuse its batch")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    return options


def pool(name: str | None, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    if name:
        rows, truth = load(name)
        return rows[:n_rows], truth[:n_rows]
    table, axes = draw(0, 0, n_rows), np.random.default_rng(0).normal(size=(COLUMNS, 128))
    return (table.iloc[:, :COLUMNS].to_numpy() @ axes).astype("f"), table["truth"].to_numpy()


def gives(expected: str, part: str, folder: Path, options: argparse.Namespace) -> bool:
    delay_ms, cut_in = (
        options.delay_ms * (part == "delay"),
        options.cut_in if part == "cut" else None,
    )
    shutil.rmtree(folder / part, ignore_errors=True)
    with Network(folder / part) as network:
        means = network.build(delay_ms)
        hosts = night.Hosts(network, folder / "given")
        batch, stages = hosts.night(cut_in)
    assert hosts.round_trip_ms >= 2 * delay_ms, "the links are not slow"
    stages.loc["Whole night"] = stages.sum()
    print(f"\n{part}: {'the same batch as' if batch == expected else 'ANOTHER BATCH than'} alone")
    print(f"A round trip takes {hosts.round_trip_ms:.1f} ms" + f", by {means}" * bool(delay_ms))
    print(stages.clip(lower=0).round(1).to_string(), flush=True)
    return batch == expected


def main() -> int:
    options = parse()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the namespaces are removed
    with TemporaryDirectory(prefix="dal-hosts-") as scratch:
        folder = (
            Path(options.work or scratch).absolute() / f"{options.pool or 'drawn'}-{options.rows}"
        )
        if not folder.exists():
            night.prepare(folder / "given", *pool(options.pool, options.rows))
            night.on_one_machine(folder / "given", folder / "alone")
        expected = (folder / "alone" / night.BATCH).read_text()
        same = [gives(expected, part, folder, options) for part in options.parts or PARTS]
    return int(not all(same))


if __name__ == "__main__":
    sys.exit(main())
