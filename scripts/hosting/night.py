"""One night on one machine, and the same night on five hosts with the settings in deploy/."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from subprocess import PIPE
from typing import Any

import numpy as np
import pandas as pd

from dal import Study
from scripts.faulting import stores
from scripts.faulting.runs import CONFIG
from scripts.hosting.network import ADDRESSES, Network

REPOSITORY = Path(__file__).resolve().parents[2]
URL, SCHEDULER = f"s3://{stores.BUCKET}/study", f"tls://{ADDRESSES['scheduler']}:8786"
NIGHT, BATCH = ["nightly", "nightly.toml", "--slot", "night"], "outbox/batch-night.csv"
NO_DASHBOARD = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
LABELS, OTHER = 500, "Other"
ROUND_TRIP = """
import socket, sys, timeit
connect = lambda: socket.create_connection(sys.argv[1:], 10).close()
print(1000 * min(timeit.repeat(connect, number=1, repeat=10)))
"""
TWO_WORKERS = "import distributed, sys; distributed.Client(sys.argv[1]).wait_for_workers(2, 120)"


def prepare(folder: Path, rows: np.ndarray, truth: np.ndarray) -> None:
    """The last hundredth of the rows, and some labels, wait in the inbox."""
    for name in ("inbox/rows", "inbox/labels", "outbox"):
        (folder / name).mkdir(parents=True)
    first = len(rows) - len(rows) // 100
    np.save(folder / "pool.npy", rows[:first])
    np.save(folder / "inbox/rows/day.npy", rows[first:])
    labels = pd.Series(truth[: min(LABELS, first // 2)], name="label")
    labels.to_csv(folder / "inbox/labels/day.csv", index_label="id")


def on_one_machine(given: Path, folder: Path) -> None:
    shutil.copytree(given, folder)
    Study.create(folder / "study", folder / "pool.npy")
    (folder / "nightly.toml").write_text(CONFIG)
    done = subprocess.run([sys.executable, "-m", "dal", *NIGHT], cwd=folder, stderr=PIPE, text=True)
    assert done.returncode == 0, done.stderr


class Hosts:
    """A store, a scheduler and two workers, and a client that has made a study on them."""

    def __init__(self, network: Network, given: Path) -> None:
        self.network, self.home = network, network.root / "client"
        self.variables = {"PYTHONPATH": str(REPOSITORY), "HOME": str(Path.home())}
        # What decides how this machine rounds must be the same on all.
        self.variables |= {
            n: v for n, v in os.environ.items() if n.startswith(("OPENBLAS", "NUMBA"))
        }
        self._start_store()
        self._start_cluster()
        shutil.copytree(given, self.home, dirs_exist_ok=True)
        config = CONFIG.replace('"study"', f'"{URL}"')
        (self.home / "nightly.toml").write_text(f"{config}[cluster]\nscheduler = '{SCHEDULER}'")
        self._run("-c", TWO_WORKERS, SCHEDULER)
        self.round_trip_ms = float(self._run("-c", ROUND_TRIP, ADDRESSES["store"], self._port))
        self._run("-m", "dal", "init", URL, "pool.npy", "--scheduler", SCHEDULER)

    def night(self, cut_in: str | None) -> tuple[str, pd.DataFrame]:
        """The batch, and each stage's seconds and bytes without those of the stages inside it."""
        counts, stages, said = defaultdict(Counter), [OTHER], []
        before, run = self._meters(), self._python("client", "-m", "dal", *NIGHT, stderr=PIPE)
        for line in run.stderr:
            now, event = self._meters(), json.loads(line) if line.startswith("{") else {}
            counts[stages[-1]].update({name: now[name] - before[name] for name in now})
            before = now
            said.append(line)
            if event.get("event") == "stage_began":
                stages.append(event["stage"].split(" (")[0])
                if stages[-1] == cut_in:
                    self.network.cut("worker2")
                    cut_in = None
            elif event.get("event") == "stage_ended":
                stages.pop()
        (self.home / "log").write_text("".join(said))
        assert run.wait() == 0, "".join(said[-3:])
        assert cut_in is None, f"the night had no stage {cut_in!r}"
        return (self.home / BATCH).read_text(), pd.DataFrame.from_dict(counts, orient="index")

    def _meters(self) -> dict[str, float]:
        """In MB. Each packet is in just one of the four kinds, as the client talks to no worker."""
        traffic = {meter: count / 1e6 for meter, count in self.network.traffic().items()}
        total = sum(count for (_, way), count in traffic.items() if way == "sent")
        kinds = {
            "From store": traffic["store", "sent"],
            "To store": traffic["store", "received"],
            "Scheduler": traffic["scheduler", "sent"] + traffic["scheduler", "received"],
        }
        kinds["Between workers"] = total - sum(kinds.values())
        client = traffic["client", "sent"] + traffic["client", "received"]
        return {"Seconds": time.monotonic(), "All MB": total, **kinds, "Of all, client": client}

    def _start_store(self) -> None:
        command = "-m", "scripts.faulting.stores", ADDRESSES["store"]
        endpoint = (
            self._python("store", *command, stdin=PIPE, stdout=PIPE).stdout.readline().strip()
        )
        assert endpoint, (self.network.root / "store/log").read_text()
        self.variables |= stores.variables(endpoint)
        self._port = endpoint.rsplit(":", 1)[1]

    def _start_cluster(self) -> None:
        root, deploy = self.network.root, REPOSITORY / "deploy"
        subprocess.check_output([deploy / "make-certificates", root / "tls"], stderr=PIPE)
        settings = (deploy / "dask.yaml").read_text().replace("/etc/dal", str(root / "tls"))
        (root / "tls/dask.yaml").write_text(settings)
        for host in ("scheduler", "worker1", "worker2", "client"):
            shutil.copytree(root / "tls", root / host / "tls")
        self.variables["DASK_CONFIG"] = str(root / "tls/dask.yaml")
        scheduler = ["scheduler", "--protocol", "tls", "--port", 8786]
        worker = ["worker", SCHEDULER, "--nworkers", 1, "--nthreads", 1, "--death-timeout", 60]
        for host, role in {"scheduler": scheduler, "worker1": worker, "worker2": worker}.items():
            self._python(host, "-m", "dask", *role, "--host", ADDRESSES[host], *NO_DASHBOARD)

    def _python(self, host: str, *arguments: Any, **streams: Any) -> Any:
        return self.network.start(host, [sys.executable, *arguments], self.variables, **streams)

    def _run(self, *arguments: Any) -> str:
        process = self._python("client", *arguments, stdout=PIPE)
        output = process.stdout.read()
        assert process.wait() == 0, (self.home / "log").read_text()
        return output
