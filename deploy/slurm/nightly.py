"""One nightly run, on workers that are started for it as SLURM jobs and cancelled after it.

    python deploy/slurm/nightly.py nightly.toml --jobs 4 --interface ib0

Needs dask-jobqueue. Leave [cluster] out of the configuration.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
from dask_jobqueue import SLURMCluster
from distributed import Client

from dal.cli import main as dal

NO_CLUSTER = 4
# Dask always opens HTTP ports, outside TLS. They get no routes, and stay on loopback.
NO_HTTP = {f"DASK_DISTRIBUTED__{node}__HTTP__ROUTES": "[]" for node in ("SCHEDULER", "WORKER")}
LOOPBACK = "127.0.0.1:0"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("config", help="the configuration of dal nightly")
    add("--interface", required=True, help="the network between the nodes, such as ib0")
    add("--jobs", type=int, default=2, help="worker jobs (default: 2)")
    add("--cores", type=int, default=4, help="of each job (default: 4)")
    add("--memory", default="16GB", help="of each job (default: 16GB)")
    add("--walltime", default="05:30:00", help="of each job (default: 05:30:00)")
    add("--queue", help="the partition")
    add("--account")
    add("--wait-minutes", type=float, default=60, help="for the first job to start (default: 60)")
    return parser.parse_args()


def make_cluster(options: argparse.Namespace, private: str) -> SLURMCluster:
    """Mutual TLS with a temporary certificate, which the workers read from the folder `private`."""
    os.environ.update(NO_HTTP)
    dask.config.refresh()
    return SLURMCluster(
        job_name="dal-worker",
        cores=options.cores,
        processes=1,
        memory=options.memory,
        walltime=options.walltime,
        queue=options.queue,
        account=options.account,
        interface=options.interface,
        security=True,
        shared_temp_directory=private,
        scheduler_options={"dashboard": False, "dashboard_address": LOOPBACK},
        worker_extra_args=["--no-dashboard", "--dashboard-address", LOOPBACK],
        job_script_prologue=[f"export {name}='{value}'" for name, value in NO_HTTP.items()],
    )


def main() -> int:
    options = parse()
    if mistake := dal(["nightly", options.config, "--check"]):
        return mistake
    with (
        TemporaryDirectory(prefix=".dal-tls-", dir=Path.home()) as private,
        make_cluster(options, private) as cluster,
        Client(cluster) as client,
    ):
        cluster.scale(jobs=options.jobs)
        try:
            client.wait_for_workers(1, timeout=60 * options.wait_minutes)
        except TimeoutError:
            print(f"no worker joined within {options.wait_minutes:g} minutes", file=sys.stderr)
            return NO_CLUSTER
        return dal(["nightly", options.config])


if __name__ == "__main__":
    sys.exit(main())
