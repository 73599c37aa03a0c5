"""Races, lost answers, damage and stores that will not do."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dal import DalError, Study
from dal.blocks import Blocks
from dal.cli import main
from dal.design.baselines import Random
from dal.errors import DamagedError
from dal.store import Folder, StoreError, leases, manifests, read_blocks, s3, write_blocks
from dal.store.locks import if_unused, in_use
from dal.study import garbage
from scripts.faulting import stores
from tests.store.meddling import contents, key_of, proxy
from tests.study.samples import IDS, answers, labels_of, small_pool


@pytest.fixture(autouse=True)
def one_retry(monkeypatch):
    monkeypatch.setattr("dal.store.s3.RETRIES", 1)


def test_racing_writers_lose_no_label_and_share_no_row(study):
    def work(writer):
        own = Study.open(study.path)
        own.label(answers(IDS[6 + writer : 7 + writer]))
        return own.select(3, strategy="random")["id"].tolist() if writer < 2 else []

    with ThreadPoolExecutor(5) as pool:
        picked = [key for batch in pool.map(work, range(5)) for key in batch]
    assert labels_of(study) == answers(IDS[:11])
    assert len(set(picked)) == 6 and study.status()["rounds"] == 2


@pytest.mark.parametrize("answer", [None, (500, b"", [])], ids=["hung up", "an error"])
def test_a_commit_whose_answer_was_lost_is_recorded_once(study, endpoint, point_at, answer):
    lost = []

    def meddle(request):
        true = request.forward()
        if request.is_commit and true[0] == 200:
            lost.append(request.path)
            return answer
        return true

    with proxy(endpoint, meddle) as faulty:
        point_at(faulty)
        assert study.label(answers(IDS[6:8])).new == IDS[6:8]
        assert study.append(small_pool()).new == IDS[100:]
    point_at(endpoint)
    assert len(lost) == 2 and len(study.history()) == 8 and study.status()["rows"] == 120
    assert not study.verify().damaged


def test_a_commit_that_arrives_after_it_was_given_up_finds_its_files(study, endpoint, point_at):
    held = []

    def meddle(request):
        return held.append(request) if request.is_commit else request.forward()

    with proxy(endpoint, meddle) as faulty:
        point_at(faulty)
        with pytest.raises(StoreError, match="cannot reach"):
            study.append(small_pool())
    point_at(endpoint)
    assert study.status()["rows"] == 100 and held[0].forward()[0] == 200
    assert study.status()["rows"] == 120 and not study.verify().damaged


def test_a_conflict_with_a_rival_who_then_fails_is_no_defeat(url, endpoint, point_at):
    conflicts = [(409, b"<Error><Code>ConditionalRequestConflict</Code></Error>", [])]
    with proxy(endpoint, lambda r: conflicts.pop() if conflicts else r.forward()) as faulty:
        point_at(faulty)
        assert Folder.at(url).publish("record", 1) and Folder.at(url).read("record") == 1


@pytest.mark.parametrize("ignores", [True, False], ids=["ignores them", "rejects them"])
def test_a_store_without_conditional_puts_records_nothing(study, url, endpoint, point_at, ignores):
    def meddle(request):
        if "If-None-Match" not in request.headers:
            return request.forward()
        if not ignores:
            return 501, b"", []
        stores.client(endpoint).put(key_of(request.path), request.body)
        return 200, b"", [("ETag", '"1"')]

    before = contents(endpoint, url)
    with proxy(endpoint, meddle) as faulty:
        point_at(faulty)
        for change in (
            lambda: Study.create(f"{url}/new", small_pool()),
            lambda: study.label(answers(IDS[6:8])),
            lambda: study.append(small_pool()),
            lambda: study.select(3),
        ):
            with pytest.raises(StoreError, match="does not honour conditional puts"):
                change()
        assert study.status()["labelled"] == 6
    assert contents(endpoint, url) == before


def failure(capsys, *arguments, code=1):
    with pytest.raises(SystemExit, match=str(code)):
        raise SystemExit(main(list(map(str, arguments))))
    said = "".join(capsys.readouterr())
    assert said.count("\n") == 1 and stores.KEY not in said and stores.SECRET not in said
    return said


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("AWS_SECRET_ACCESS_KEY", f"{stores.SECRET}x", "the store refuses the keys"),
        ("AWS_ACCESS_KEY_ID", f"{stores.KEY}X", "the store refuses the keys"),
        ("AWS_SECRET_ACCESS_KEY", None, "no keys were found"),
        ("AWS_ACCESS_KEY_ID", None, "no keys were found"),
        ("AWS_ACCESS_KEY_ID", f"{stores.KEY}\n", "AWS_ACCESS_KEY_ID"),
        ("AWS_ENDPOINT_URL", f"http://{stores.KEY}:{stores.SECRET}@{{}}", "may hold no key"),
        ("AWS_ENDPOINT_URL", "{}", "must have the form"),
    ],
)
def test_bad_settings_get_one_line_without_a_key(url, endpoint, capsys, name, value, cause):
    del os.environ[name]  # `url` restores it
    if value:
        os.environ[name] = value.format(endpoint.removeprefix("http://"))
    assert cause in failure(capsys, "status", url)


@pytest.mark.parametrize("name", ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT"])
def test_each_name_of_the_endpoint_is_passed_on(point_at, name):
    point_at(endpoint := f"http://{stores.LOOPBACK}:1")
    os.environ[name] = os.environ.pop("AWS_ENDPOINT_URL")
    assert s3.connect(stores.BUCKET).config["endpoint"] == endpoint  # and no request is sent


def test_bad_urls_get_one_line_without_a_key(study, url, capsys):
    assert "there is no study at" in failure(capsys, "status", f"{url}-2")
    assert "is not a study" in failure(capsys, "status", f"{url}/history")
    assert "already a study" in failure(capsys, "init", url, "pool.csv")
    assert "is not empty" in failure(capsys, "init", f"{url}/history", "pool.csv")
    assert "the bucket does not exist" in failure(capsys, "init", "s3://absent/study", "pool.csv")
    keyed = f"s3://{stores.KEY}:{stores.SECRET}@{stores.BUCKET}/study"
    assert "may hold no key" in failure(capsys, "status", keyed)
    assert "only files on a disk" in failure(capsys, "append", url, f"{keyed}.csv")
    assert "must have the form" in failure(capsys, "status", f"{url}/../other")
    assert "only the study may be a URL" in failure(capsys, "export", url, "--out", f"{keyed}.csv")


def test_a_closed_port_is_a_fault_of_storage_for_a_night(point_at, tmp_path, capsys):
    (tmp_path / "inbox").mkdir()
    config = tmp_path / "nightly.toml"
    config.write_text("study = 's3://studies/one'\ninbox = 'inbox'\noutbox = '.'")
    with socket.socket() as ours:
        ours.bind((stores.LOOPBACK, 0))  # held, and never listening
        point_at(closed := f"http://{stores.LOOPBACK}:{ours.getsockname()[1]}")
        assert f"cannot reach the store at {closed}" in failure(capsys, "status", "s3://studies/a")
        assert "cannot reach the store" in failure(capsys, "nightly", config, "--check", code=6)


def test_verify_names_each_damaged_object_and_the_cache_is_rebuilt(study, url, endpoint):
    expected, store = study.select(3, dry_run=True), stores.client(endpoint)
    stored = contents(endpoint, url)
    derived = next(key for key in stored if "/cache/features" in key and "/rows/c/" in key)
    store.put(derived, stored[derived][:-9])
    assert [*map(key_of, study.verify().derived)] == [derived]
    assert Study.open(url).select(3, dry_run=True).equals(expected)
    chunk, log = (
        next(key for key in stored if part in key) for part in ("blocks/0/rows/c", "hist")
    )
    store.put(chunk, bytes([stored[chunk][0] ^ 1]) + stored[chunk][1:])
    store.delete(log)
    assert set(map(key_of, study.verify().damaged)) == {chunk, log}
    with pytest.raises(DalError, match="restore it from a backup"):
        study.labels()


@pytest.mark.parametrize("row", [500, 900])
def test_a_row_in_or_past_the_cut_of_an_object_is_damage(url, endpoint, row):
    rows, folder = np.arange(3000, dtype="f").reshape(-1, 3), Folder.at(url)
    blocks = read_blocks(folder, write_blocks(folder, Blocks.of([rows]), pickable=True))
    stores.client(endpoint).put(f"{key_of(url)}/0/rows/c/0/0", rows.tobytes()[:6004])
    assert np.array_equal(blocks.take(np.array([7, 3])), rows[[7, 3]])
    with pytest.raises(DamagedError, match="a row fails its checksum"):
        blocks.take(np.array([row]))


def test_collection_waits_for_a_running_reader_and_then_frees_all(
    study, url, endpoint, monkeypatch
):
    folder, began, go_on = Folder.at(url), threading.Event(), threading.Event()

    class Slow:
        def select(self, round, n):
            began.set()
            assert go_on.wait(60)
            return Random().select(round, n)

    study.select(1, dry_run=True)
    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(Study.open(url).select, 2, strategy=Slow(), dry_run=True)
        assert began.wait(60)
        before = set(contents(endpoint, url))
        study.append(small_pool())
        put_off = garbage.collect(folder) is None
        go_on.set()
        assert put_off and len(reader.result()) == 2
    study.label(answers(IDS[6:20]))
    (folder / "segments" / ("0" * 32)).put("abandoned", b"")
    assert garbage.collect(folder) > 0 and (folder / "segments" / ("0" * 32)).exists()
    assert any("/cache/smooth" in key for key in before - set(contents(endpoint, url)))
    monkeypatch.setattr(garbage, "GRACE_SECONDS", -5)
    assert garbage.collect(folder) == 2  # that segment, and the first part of the labels
    assert garbage.collect(folder) == 0 and not study.verify().damaged
    assert labels_of(study) == answers(IDS[:20])


def test_a_lease_lasts_while_its_holder_does(url, monkeypatch):
    monkeypatch.setattr(leases, "LIFE_SECONDS", 1.0)
    monkeypatch.setattr(leases, "RENEWAL_SECONDS", 0.2)
    monkeypatch.setattr(leases, "POLL_SECONDS", 0.1)
    folder, started = Folder.at(url), time.monotonic()
    (folder / leases.LEASES).put(f"{leases.COLLECTOR}-killed", b"")
    with in_use(folder):
        assert 0.9 < time.monotonic() - started < 30
        time.sleep(2.1)
        with if_unused(folder) as unused:
            assert not unused
    with if_unused(folder) as unused:
        assert unused


@pytest.mark.parametrize("place", ["tmp_path", "url"])
def test_old_manifests_go_and_their_numbers_stay_taken(request, place, monkeypatch):
    monkeypatch.setattr(manifests, "KEPT", 3)
    folder = Folder.at(request.getfixturevalue(place))
    assert all(manifests.publish_manifest(folder, number, number) for number in range(7))
    assert manifests.numbers(folder / manifests.MANIFESTS) == [*range(7)]
    monkeypatch.setattr(Folder, "modified", lambda _: time.time() - 2 * manifests.GRACE_SECONDS)
    assert all(manifests.publish_manifest(folder, number, number) for number in range(7, 10))
    for kept in (manifests.MANIFESTS, manifests.COPIES):
        assert manifests.numbers(folder / kept) == [7, 8, 9]
    assert not manifests.publish_manifest(folder, 2, "a writer that slept")
    assert manifests.read_manifest(folder, manifests.latest_number(folder)) == 9
