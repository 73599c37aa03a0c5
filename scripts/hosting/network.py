"""Hosts as network namespaces, on a bridge in one more. They have no route to anywhere else."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import PIPE
from typing import Any
from uuid import uuid4

HOSTS = ("store", "scheduler", "worker1", "worker2", "client")
ADDRESSES = {host: f"10.87.0.{number}" for number, host in enumerate(HOSTS, start=1)}
SWITCH, MTU = "switch", 9000
# A host finds its own folder at the path of `root`, which hides those of the others.
AT_HOME = 'mount --bind "$0/$1" "$0" && cd "$0" && shift && exec "$@"'


class Network(ExitStack):
    """Leaving it ends every process that it started, and removes the namespaces."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root, self._prefix = root, f"dal-{uuid4().hex[:8]}-"

    def build(self, delay_ms: float) -> str:
        """All that a host sends is `delay_ms` late. Gives the means of that."""
        for host in (SWITCH, *HOSTS):
            (self.root / host / "tmp").mkdir(parents=True, exist_ok=True)
            subprocess.check_call(["ip", "netns", "add", self._prefix + host])
            self.callback(subprocess.call, ["ip", "netns", "delete", self._prefix + host])
            self._ip(host, "link set dev lo up")
        self._ip(SWITCH, "link add name bridge0 up type bridge")
        by_wire = bool(delay_ms) and not self._netem(SWITCH, "lo", delay_ms)
        wire = [sys.executable, Path(__file__).with_name("wire.py"), delay_ms / 1000]
        self._switch = self.start(SWITCH, [*wire, *HOSTS * by_wire], {}, stdin=PIPE, stdout=PIPE)
        assert self._switch.stdout.readline(), "the links could not be made"
        for host in HOSTS:
            if not by_wire:
                self._ip(SWITCH, f"link add name {host} type veth peer name {host}-end")
            self._plug_in(host)
            assert by_wire or not delay_ms or self._netem(host, "eth0", delay_ms)
        return "a process, as the kernel has no netem" if by_wire else "netem"

    def start(
        self, host: str, command: list[Any], variables: dict[str, str], **streams: Any
    ) -> Any:
        inside = ["ip", "netns", "exec", self._prefix + host, "sh", "-c", AT_HOME, self.root, host]
        env = variables | {"PATH": os.environ["PATH"], "TMPDIR": str(self.root / "tmp")}
        log = self.enter_context((self.root / host / "log").open("a"))
        options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | streams
        words = [str(word) for word in inside + command]
        process = subprocess.Popen(words, env=env, text=True, start_new_session=True, **options)
        self.callback(_end, self.enter_context(process))
        return process

    def cut(self, host: str) -> None:
        """At the switch, so that the host is told nothing and its packets just vanish."""
        self._ip(SWITCH, f"link set dev {host} down")

    def traffic(self) -> dict[tuple[str, str], int]:
        """The bytes so far that each host has `sent` and `received`, with their headers."""
        lines = Path(f"/proc/{self._switch.pid}/net/dev").read_text().splitlines()[2:]
        ports = {name: counts for name, *counts in (x.replace(":", " ").split() for x in lines)}
        columns = {"sent": 0, "received": 8}
        return {(h, way): int(ports[h][at]) for h in HOSTS for way, at in columns.items()}

    def _plug_in(self, host: str) -> None:
        sizes = f"mtu {MTU} txqueuelen 10000"
        self._ip(SWITCH, f"link set dev {host} {sizes} master bridge0 up")
        self._ip(SWITCH, f"link set dev {host}-end netns {self._prefix}{host}")
        self._ip(host, f"link set dev {host}-end name eth0 {sizes} up")
        self._ip(host, f"address add {ADDRESSES[host]}/24 dev eth0")

    def _ip(self, host: str, words: str) -> None:
        subprocess.check_call(["ip", "-n", self._prefix + host, *words.split()])

    def _netem(self, host: str, device: str, delay_ms: float) -> bool:
        rule = f"qdisc add dev {device} root netem delay {delay_ms}ms limit 100000".split()
        return not subprocess.call(["tc", "-n", self._prefix + host, *rule], stderr=PIPE)


def _end(process: subprocess.Popen[str]) -> None:
    """With its children. One that reads its input first gets the time to clear up."""
    if process.stdin:
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
