"""Validates the files in deploy/, and runs the commands inside them as processes on 127.0.0.1.

    python scripts/check_deploy.py [validate | compose | kubernetes | systemd | slurm]...

Needs Linux, dask-jobqueue, openssl, docker-compose, hadolint, kubernetes-validate, shellcheck and
systemd-analyze; docs/deployment.md says how to get them. It needs no container engine or SLURM.
"""

import json
import os
import re
import shlex
import socket
import ssl
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import yaml
from sklearn.datasets import load_digits

from dal import Study

DEPLOY = Path(__file__).resolve().parents[1] / "deploy"
MANIFESTS = sorted(DEPLOY.glob("kubernetes/*.yaml"))
UNIT = DEPLOY / "systemd/dal-nightly.service"
PATIENCE_SECONDS = 150
# Stand-ins for SLURM: a job is a process group here, and its script is kept to be checked.
SBATCH = '#!/bin/sh\ncp "$1" job-$$.sh\nsetsid bash job-$$.sh >job-$$.log 2>&1 &\necho $!\n'
SCANCEL = '#!/bin/sh\necho "$1" >>cancelled\nkill -TERM "-$1" || true\n'


def require(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED  {claim}")
    print(f"ok      {claim}", flush=True)


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    if done.returncode:
        sys.exit(f"FAILED  {shlex.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


class Host(ExitStack):
    """A temporary folder that stands in for /etc/dal, /srv/dal and /tmp, and its processes."""

    def __init__(self) -> None:
        super().__init__()
        self.root = Path(self.enter_context(TemporaryDirectory()))
        self.data, self.etc = self.root / "srv/dal", self.root / "etc"
        self.processes: list[psutil.Popen] = []
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def local(self, text: str) -> str:
        places = {
            "/tmp": str(self.root),
            "/var/cache/dal": str(self.root),
            "/etc/dal": str(self.etc),
            "/srv/dal": str(self.data),
            "/opt/dal": sys.prefix,
            "0.0.0.0": "127.0.0.1",
            "//scheduler": "//127.0.0.1",
            "8786": str(self.port),
            "0 2,4,6 * * *": "* * * * *",
        }
        return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)

    def install(self, configuration: Path, settings: Iterable[str] = ()) -> None:
        """Make certificates, the configuration and a study; `settings` are NAME=VALUE."""
        run(DEPLOY / "make-certificates", self.etc)
        for file in (DEPLOY / "dask.yaml", configuration):
            (self.etc / file.name).write_text(self.local(file.read_text()))
        for folder in ("inbox", "outbox"):
            (self.data / folder).mkdir(parents=True)
        rows, digits = load_digits(return_X_y=True)
        self.study = Study.create(self.data / "study", rows[:500])
        self.study.label(dict(enumerate(digits[:50].tolist())))
        self.env = {"PATH": f"{self.root}:{sys.prefix}/bin:{os.environ['PATH']}"}
        self.env |= dict(self.local(setting).split("=", 1) for setting in settings)

    def start(self, command: Iterable[str]) -> None:
        log = self.enter_context((self.root / f"{len(self.processes)}.log").open("w"))
        words = [self.local(word) for word in command]
        process = psutil.Popen(words, env=self.env, cwd=self.root, stdout=log, stderr=log)
        self.callback(process.wait, 60)
        self.callback(stop, process)
        self.processes.append(process)

    def run(self, command: Iterable[str]) -> None:
        run(*map(self.local, command), env=self.env, cwd=self.root)

    def wait_for(self, pattern: str, text: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not any(text in file.read_text() for file in self.root.glob(pattern)):
            if time.monotonic() > deadline or any(p.poll() is not None for p in self.processes):
                logs = "\n".join(file.read_text() for file in sorted(self.root.glob("*.log")))
                sys.exit(f"FAILED  {pattern} never said {text!r}\n{logs}")
            time.sleep(0.5)

    def check_night(self) -> None:
        self.wait_for("srv/dal/outbox/**/*.html", "</html>")
        status = self.study.status()
        require((status["rounds"], status["pending"]) == (1, 100), "one batch, and a report")


def stop(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        process.terminate()


def compose_services() -> dict[str, Any]:
    given = os.environ | {"DAL_USER": "1000:1000", "DAL_DATA": "/srv/dal"}
    command = "docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json"
    return json.loads(run(*command, env=given))["services"]


def kubernetes_objects() -> list[dict[str, Any]]:
    return [found for file in MANIFESTS for found in yaml.safe_load_all(file.read_text())]


def validate(host: Host) -> None:
    run("hadolint", DEPLOY / "Dockerfile")
    users = re.findall(r"^USER (\d+)", (DEPLOY / "Dockerfile").read_text(), re.M)
    require(users and int(users[-1]), "hadolint passes, and the image's user is not root")
    ports = [service for service in compose_services().values() if "ports" in service]
    require(not ports, "docker-compose config passes, and no port is published")
    run("kubernetes-validate", "--strict", *MANIFESTS)
    kinds = {found["spec"]["type"] for found in kubernetes_objects() if found["kind"] == "Service"}
    require(kinds == {"ClusterIP"}, "kubernetes-validate passes, and no service faces outward")
    units = [host.root / file.name for file in DEPLOY.glob("systemd/dal-nightly.*")]
    for unit in units:
        unit.write_text(host.local((UNIT.parent / unit.name).read_text()))
    run("systemd-analyze", "verify", "--recursive-errors=no", *units)
    require(len(units) == 2, "systemd-analyze passes the service and the timer")
    run("shellcheck", DEPLOY / "make-certificates")
    run(DEPLOY / "make-certificates", host.etc)
    for purpose in ("sslserver", "sslclient"):
        checks = "-x509_strict", "-purpose", purpose, "-CAfile", "ca.pem", "cert.pem"
        run("openssl", "verify", *checks, cwd=host.etc)
    private = (host.etc / "key.pem").stat().st_mode & 0o077 == 0
    require(private, "shellcheck and openssl verify pass, and the key is private")


def admits(host: Host, port: int, certificates: Path | None) -> bool:
    """Whether Dask greets a TLS client that shows the certificate in that folder, or none."""
    context = ssl.create_default_context(cafile=host.etc / "ca.pem")
    context.check_hostname = False
    if certificates:
        context.load_cert_chain(certificates / "cert.pem", certificates / "key.pem")
    with socket.create_connection(("127.0.0.1", port), timeout=30) as plain:
        try:
            with context.wrap_socket(plain) as secured:
                return bool(secured.recv(1))
        except (ssl.SSLError, ConnectionResetError):
            return False


def start_cluster(host: Host, commands: dict[str, list[str]]) -> None:
    settings = re.findall("^ENV (?!PATH)(.*)", (DEPLOY / "Dockerfile").read_text(), re.M)
    host.install(DEPLOY / "nightly.toml", settings)
    for role in ("scheduler", "worker", "worker"):
        host.start(commands[role])
    for log in ("1.log", "2.log"):
        host.wait_for(log, "Registered to")
    family = [p for parent in host.processes for p in (parent, *parent.children(recursive=True))]
    bound = {c.laddr for p in family for c in p.net_connections() if c.status == "LISTEN"}
    logs = "".join(file.read_text() for file in host.root.glob("*.log"))
    ports = {int(port) for port in re.findall(r"tls://127\.0\.0\.1:(\d+)", logs)}
    ports &= {address.port for address in bound}
    secured = len(ports) == 5 and all(admits(host, port, host.etc) for port in ports)
    require(secured, "the scheduler, two workers and their nannies admit the certificate")
    run(DEPLOY / "make-certificates", host.root / "stranger")
    for shown, what in ((None, "no"), (host.root / "stranger", "another cluster's")):
        refused = not any(admits(host, port, shown) for port in ports)
        require(refused, f"all five refuse a client with {what} certificate")


def compose(host: Host) -> None:
    commands = {name: service["command"] for name, service in compose_services().items()}
    start_cluster(host, commands)
    host.start(commands["nightly"])
    host.check_night()


def kubernetes(host: Host) -> None:
    specs = (found.get("spec", {}) for found in kubernetes_objects())
    jobs = (spec.get("jobTemplate", {}).get("spec", spec) for spec in specs)
    pods = [job["template"]["spec"] for job in jobs if "template" in job]
    commands = {box["name"]: box["command"] for pod in pods for box in pod["containers"]}
    start_cluster(host, commands)
    # A CronJob may fire twice.
    for _ in range(2):
        host.run(commands["nightly"])
    host.check_night()


def systemd(host: Host) -> None:
    unit = dict(re.findall(r"^(\w+)=(.*)", UNIT.read_text(), re.M))
    host.install(UNIT.parent / "nightly.toml", unit["Environment"].split())
    host.run(shlex.split(unit["ExecStart"]))
    host.check_night()


def slurm(host: Host) -> None:
    host.install(UNIT.parent / "nightly.toml", ["HOME=/tmp"])
    host.env["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    for name, script in (("sbatch", SBATCH), ("scancel", SCANCEL)):
        (host.root / name).write_text(script)
        (host.root / name).chmod(0o700)
    options = "--interface", "lo", "--cores", "1", "--memory", "2GB", "--wait-minutes", "2"
    script = sys.executable, DEPLOY / "slurm/nightly.py", host.etc / "nightly.toml"
    run(*script, *options, env=host.env, cwd=host.root)
    host.check_night()
    jobs = list(host.root.glob("job-*.sh"))
    run("shellcheck", *jobs)
    secured = [re.search("tls://127.*--tls-key", job.read_text()) for job in jobs]
    require(len(jobs) == 2 and all(secured), "two job scripts pass shellcheck, and use TLS")
    logs = [job.with_suffix(".log").read_text() for job in jobs]
    require(any("installed_version" in log for log in logs), "dal took these jobs for its workers")
    cancelled = set((host.root / "cancelled").read_text().split())
    tidy = len(cancelled) == 2 and not list(host.root.glob(".dal-tls-*"))
    require(tidy, "the jobs are cancelled, and the certificate is removed")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (validate, compose, kubernetes, systemd, slurm)}
    if set(sys.argv[1:]) - set(checks):
        sys.exit(__doc__)
    for name in sys.argv[1:] or checks:
        print(name, flush=True)
        with Host() as host:
            checks[name](host)
