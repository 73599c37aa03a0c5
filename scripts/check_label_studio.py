"""Takes batches through a real Label Studio server, and imports each of its three exports.

    python -m venv studio && studio/bin/pip install label-studio
    python scripts/check_label_studio.py studio/bin/label-studio

The server listens on 127.0.0.1 only, keeps its data in a temporary folder, and has its analytics,
error reports and version check off.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pandas as pd

from dal import DalWarning, Study

QUIET = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}
EXPORTS = {"JSON": "json", "JSON_MIN": "json", "CSV": "csv"}
TOPICS = {"007": "invoice refund card", 'a, "b" & <c>': "login password reset", "猫": "parcel late"}
CLASSES = list(TOPICS)
IDS = ["007", "7", "1e5", "100000", "1234567890123456789", "=1+1", *(f"t{i}" for i in range(54))]
TRUTH = {key: CLASSES[row % 3] for row, key in enumerate(IDS)}
START_SECONDS = 200


class Server:
    def __init__(self, port: int, token: str) -> None:
        self.url, self.token = f"http://127.0.0.1:{port}/api", token

    def raw(self, path: str, body: Any = None, method: str | None = None) -> bytes:
        headers = {"Authorization": f"Token {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = Request(self.url + path, data, headers, method=method)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
                return response.read()
        except HTTPError as error:
            sys.exit(f"{path}: {error.code} {error.read().decode()[:800]}")

    def call(self, path: str, body: Any = None, method: str | None = None) -> Any:
        return json.loads(self.raw(path, body, method))


@contextmanager
def label_studio(program: str, folder: Path) -> Iterator[Server]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token, log = secrets.token_hex(20), folder / "server.log"
    command = [program, "start", "--no-browser"]
    command += ["--internal-host", "127.0.0.1", "--port", str(port)]
    command += ["--data-dir", str(folder / "server"), "--enable-legacy-api-token"]
    command += ["--username", "a@example.com", "--password", secrets.token_hex(8)]
    command += ["--user-token", token]
    env = os.environ | QUIET | {f"LABEL_STUDIO_{name}": value for name, value in QUIET.items()}
    env |= {"XDG_DATA_HOME": str(folder), "XDG_CONFIG_HOME": str(folder)}
    with log.open("w") as file, subprocess.Popen(command, env=env, stdout=file, stderr=file) as run:
        try:
            wait_for(port, run, log)
            yield Server(port, token)
        finally:
            run.kill()


def wait_for(port: int, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.5)
    sys.exit(f"Label Studio did not start:\n{log.read_text()[-2000:]}")


def make_study(path: Path) -> Study:
    texts = [f"{TOPICS[TRUTH[key]]} <script>{key}</script>" for key in IDS]
    pool = pd.DataFrame({"id": IDS, "body": texts, "sent at": "2024-05-01", "label": "stale"})
    return Study.create(path, pool, text="body", keep=["sent at", "label"])


def upload(server: Server, tasks_file: Path) -> tuple[int, dict[str, int], Any]:
    """A project of these tasks, and the server's number for each of our ids."""
    config = tasks_file.with_suffix(".xml").read_text(encoding="utf-8")
    project = server.call("/projects", {"title": tasks_file.stem, "label_config": config})["id"]
    sent = json.loads(tasks_file.read_bytes())
    counts = server.call(f"/projects/{project}/import", sent)
    assert counts["task_count"] == len(sent), counts
    assert counts["prediction_count"] == sum(len(task["predictions"]) for task in sent), counts
    tasks = server.call(f"/tasks?project={project}&page_size=100")["tasks"]
    return project, {task["data"]["dal_id"]: task["id"] for task in tasks}, counts


def result(label: str | None, typed: bool = False) -> list[dict[str, Any]]:
    name, kind, field = ("new_label", "textarea", "text") if typed else ("label", *["choices"] * 2)
    return [{"from_name": name, "to_name": "item", "type": kind, "value": {field: [label]}}]


def annotate(server: Server, tasks: dict[str, int], second_user: int) -> tuple[dict[str, str], str]:
    """Answers of every kind. Returns the labels that they should give, and the id that is tied."""

    def answer(key: str, label: str | None, typed: bool = False, **more: Any) -> int:
        body = {"result": result(label, typed) if label else [], **more}
        return server.call(f"/tasks/{tasks[key]}/annotations", body)["id"]

    *plain, typed, edited, tied, skipped, drafted, _untouched = sorted(tasks, key=IDS.index)
    for key in plain:
        answer(key, TRUTH[key])
    answer(plain[0], TRUTH[plain[0]], completed_by=second_user)
    answer(typed, "a new class", typed=True)
    server.call(f"/annotations/{answer(edited, '007')}", {"result": result("猫")}, "PATCH")
    answer(tied, "007")
    answer(tied, "猫", completed_by=second_user)
    answer(skipped, None, was_cancelled=True)
    server.call(f"/tasks/{tasks[drafted]}/drafts", {"result": result("猫")})
    return {key: TRUTH[key] for key in plain} | {typed: "a new class", edited: "猫"}, tied


def download(server: Server, project: int, folder: Path) -> dict[str, Path]:
    files = {kind: folder / f"{project}-{kind}.{ending}" for kind, ending in EXPORTS.items()}
    for kind, path in files.items():
        query = f"exportType={kind}&download_all_tasks=true"
        path.write_bytes(server.raw(f"/projects/{project}/export?{query}"))
    return files


def labels_of(study: Study) -> dict[str, str]:
    return dict(study.labels()[["id", "label"]].to_numpy())


def check_export(
    study: Study, kind: str, files: dict[str, Path], expected: dict[str, str], tied: str
) -> None:
    before = labels_of(study)
    done = study.label(files[kind])
    assert labels_of(study) == before | expected, (kind, labels_of(study))
    assert done.disputed == [tied], done
    study.label({"007": "猫", tied: "007"})
    history = study.history().query("kind == 'class'")
    for again in files.values():
        with warnings.catch_warnings(action="ignore", category=DalWarning):
            assert "007" in study.label(again).superseded
    assert study.history().query("kind == 'class'").equals(history), "an export undid a correction"
    print(
        f"{kind}: {len(done.new)} labels, 1 disagreement, {len(done.skipped)} skip; repeats inert"
    )


def main(program: str) -> None:
    with TemporaryDirectory() as scratch, label_studio(program, folder := Path(scratch)) as server:
        second = server.call("/users", {"email": "b@example.com", "username": "b"})["id"]
        study = make_study(folder / "study")
        study.select(3, candidates=IDS[-3:], out=folder / "first.json", format="label-studio")
        project, tasks, _ = upload(server, folder / "first.json")
        for key, number in tasks.items():
            server.call(f"/tasks/{number}/annotations", {"result": result(TRUTH[key], typed=True)})
        assert len(study.label(download(server, project, folder)["CSV"]).new_classes) == 3
        study.select(16, candidates=IDS[:16], out=folder / "second.json", format="label-studio")
        project, tasks, counts = upload(server, folder / "second.json")
        assert counts["prediction_count"] == 16
        expected, tied = annotate(server, tasks, second)
        files = download(server, project, folder)
        for kind in EXPORTS:
            copy = Study.open(shutil.copytree(study.path, folder / kind))
            check_export(copy, kind, files, expected, tied)
        study.select(10, audit=0.5, out=folder / "audited.json", format="label-studio")
        assert upload(server, folder / "audited.json")[2]["prediction_count"] == 0
    print("The round trip through Label Studio holds.")


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
