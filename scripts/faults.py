"""Breaks real dal processes in seeded ways, and prints a table of what came of it.

    python -m scripts.faults [--seed S] [--kills N] [--nights N] [--work FOLDER] [PART ...]

The exit code is 1 if any promise was broken. Every port is on 127.0.0.1, under mutual TLS.
The part `disk` mounts a small tmpfs in a namespace of its own, so it needs Linux and `unshare`.
The part `slot-s3` starts SeaweedFS, so it needs `weed` on the PATH.
With the same --work again, the part `nights` goes on where it stopped.
"""

import argparse
import sys
import tempfile
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))  # for `python scripts/faults.py`

from scripts.faulting import clusters, disks, kills, nights

PARTS = {
    "kills": lambda folder, o: kills.at_random_moments(folder, o.seed, o.kills),
    "workers": lambda folder, o: clusters.workers_killed(folder, o.seed),
    "scheduler": lambda folder, o: clusters.scheduler_killed(folder, o.seed),
    "disk": lambda folder, o: disks.filled(folder, o.seed),
    "slot": lambda folder, o: kills.one_slot_at_once(folder, o.seed),
    "slot-s3": lambda folder, o: kills.one_slot_on_s3(folder, o.seed),
    "certificate": lambda folder, o: clusters.without_certificate(folder, o.seed),
    "nights": lambda folder, o: nights.simulated(folder, o.seed, o.nights),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--nights", type=int, default=60)
    parser.add_argument("--work", type=Path, help="keep the studies here")
    options, failed = parser.parse_args(), False
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    print("| Part | Result |\n|---|---|", flush=True)
    with tempfile.TemporaryDirectory(prefix="dal-faults-") as scratch:
        for part in options.parts or PARTS:
            try:
                result = PARTS[part](Path(options.work or scratch).absolute() / part, options)
            except Exception as error:
                traceback.print_exc()
                result, failed = f"FAILED: {error!r}", True
            print(f"| {part} | {result} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
