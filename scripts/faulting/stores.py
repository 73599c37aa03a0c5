"""A real S3 server of one's own: SeaweedFS, whose program `weed` must be on the PATH."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

BUCKET, KEY, SECRET = "studies", "DUMMYKEY0123", "dummy-secret-4567"
LOOPBACK = "127.0.0.1"
NO_WEED = "needs SeaweedFS: micromamba install -c conda-forge seaweedfs"


def variables(endpoint: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_METADATA_ENDPOINT": endpoint,
        "NO_PROXY": "*",
    }


def pointed_at(endpoint: str) -> AbstractContextManager[object]:
    """Without the user's own AWS_ variables, so that nothing turns to any other host."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return patch.dict(os.environ, others | variables(endpoint), clear=True)


def client(endpoint: str) -> S3Store:
    """One that owes nothing to dal."""
    keys = {"access_key_id": KEY, "secret_access_key": SECRET, "region": "us-east-1"}
    options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
    return S3Store(BUCKET, endpoint=endpoint, **keys, **options)


@contextmanager
def serving(host: str = LOOPBACK) -> Iterator[str]:
    """The endpoint of a server with one bucket. Only its S3 ports are on `host`."""
    with TemporaryDirectory(prefix="dal-weed-") as folder, ExitStack() as stack:
        ports, log = _free_ports(), stack.enter_context(Path(folder, "log").open("w+"))
        for name, port in ports.items():  # no option moves these sockets
            left = Path(f"/tmp/seaweedfs-{name.split('.')[0]}-grpc-{port}.sock")
            stack.callback(left.unlink, missing_ok=True)
        command = _command(Path(folder), host, ports)
        server = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
        stack.callback(server.kill)
        endpoint, deadline = f"http://{host}:{ports['s3.port']}", time.monotonic() + 60
        while not _is_ready(endpoint, ports["filer.port"]):
            assert server.poll() is None and time.monotonic() < deadline, Path(log.name).read_text()
            time.sleep(0.1)
        _check_conditional_puts(client(endpoint))
        yield endpoint


def _free_ports() -> dict[str, int]:
    parts = ("master", "volume", "filer", "s3")
    with ExitStack() as stack:
        return {
            name: stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1]
            for part in parts
            for name in (f"{part}.port", f"{part}.port.grpc")
        }


def _command(folder: Path, host: str, ports: dict[str, int]) -> list[str]:
    # An administrator's first put would make a bucket that is missing.
    user = {"name": "dal", "actions": ["Read", "Write", "List"]}
    user["credentials"] = [{"accessKey": KEY, "secretKey": SECRET}]
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    options = ports | {
        "dir": folder,
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 4096,
        "volume.max": 32,
        "volume.minFreeSpace": "100MiB",
        "filer.localSocket": folder / "filer.sock",
        "s3.localSocket": folder / "s3.sock",
        "s3.ip.bind": host,
        "s3.config": folder / "s3.json",
        "s3.iam": "false",
        "s3.port.iceberg": 0,
    }
    return ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]


def _is_ready(endpoint: str, filer_port: int) -> bool:
    with suppress(OSError, BaseError), ExitStack() as stack:
        stack.callback((filer := HTTPConnection(LOOPBACK, filer_port, timeout=10)).close)
        filer.request("POST", f"/buckets/{BUCKET}/")
        filer.getresponse()
        client(endpoint).put("probe", b"first")
        return True
    return False


def _check_conditional_puts(store: S3Store) -> None:
    with suppress(AlreadyExistsError):
        store.put("probe", b"second", mode="create")
    assert store.get("probe").bytes() == b"first", "this SeaweedFS ignores conditional puts"
    store.delete("probe")


if __name__ == "__main__":
    with serving(sys.argv[1]) as served:
        print(served, flush=True)
        sys.stdin.read()
