"""Damaged files, full disks, and folders that are not studies."""

import errno
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dal import DalError, Study
from dal.errors import DamagedError
from dal.store import Folder
from dal.store.manifests import publish_manifest, read_manifest
from tests.store.damage import DAMAGE, flip_a_bit
from tests.study.samples import IDS, answers, durable_files, labels_of, small_pool


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "pattern",
    ["segments/*/blocks/0/rows/c/0/0", "segments/*/*.parquet", "history/labels/*"],
)
def test_a_damaged_file_is_named(study, damage, pattern):
    study.label(answers(IDS[:6]))
    (path,) = Path(study.path).glob(pattern)
    damage(path)
    with pytest.raises(DamagedError, match=re.escape(str(path).removesuffix("/c/0/0"))):
        Study.open(study.path).select(3)


def test_damage_to_derived_arrays_is_rebuilt(study):
    study.label(answers(IDS[:6]))
    expected = study.select(5, dry_run=True)
    chunks = [p for p in Path(study.path, "cache").rglob("c/**/*") if p.is_file()]
    assert chunks
    for chunk in chunks:
        flip_a_bit(chunk)
    pd.testing.assert_frame_equal(Study.open(study.path).select(5), expected)


@pytest.mark.parametrize("damage", DAMAGE[:2])
def test_a_lost_latest_manifest_rolls_nothing_back_and_its_copy_mends_it(study, damage):
    study.label(answers(IDS[:3]))
    study.label(answers(IDS[:6]))
    damage(latest := Path(study.path, "manifests/00000002.json"))
    for act in (study.status, lambda: study.label(answers(IDS[6:7]))):
        with pytest.raises(DamagedError, match=f"{latest} is damaged") as caught:
            act()
    shutil.copy(re.search(r"copy at (\S+json)", str(caught.value))[1], latest)
    assert labels_of(study) == answers(IDS[:6])


def test_an_edited_manifest_is_noticed(study):
    manifest = Path(study.path, "manifests/00000000.json")
    manifest.write_text(manifest.read_text().replace("euclidean", "cosine"))
    with pytest.raises(DamagedError, match="checksum"):
        Study.open(study.path)


def test_a_study_without_manifests_is_not_made_anew(study):
    study.label(answers(IDS[:3]))
    for name in ("manifests", "manifest-copies"):
        shutil.rmtree(Path(study.path, name))
    with pytest.raises(DalError, match=r"manifests is damaged \(the folder is missing"):
        Study.open(study.path)
    with pytest.raises(DalError, match="not empty"):
        Study.create(study.path, small_pool())


def test_a_newer_format_is_refused_and_unknown_entries_are_carried(study):
    folder = Folder.at(study.path)
    publish_manifest(folder, 1, read_manifest(folder, 0) | {"extra": 1, "logs": {"other": []}})
    study.label(answers(IDS[:1]))
    manifest = read_manifest(folder, 2)
    assert (manifest["extra"], manifest["logs"]["other"]) == (1, [])
    publish_manifest(folder, 3, {"format": 2})
    with pytest.raises(DalError, match=r"format 2.*upgrade dal"):
        study.status()


def test_a_full_disk_leaves_the_study_as_it_was(study, monkeypatch):
    study.label(answers(IDS[:3]))
    before, write = durable_files(study.path), Path.write_bytes

    def fill_up(path, data):
        if path.parent.name == "picks":
            write(path, data[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OSError, match="No space"):
        study.select(3)
    assert durable_files(study.path) == before


def test_a_bad_pool_leaves_nothing_behind(tmp_path):
    pool = np.ones((50, 3))
    pool[-1, 2] = np.nan
    with pytest.raises(DalError, match="49"):
        Study.create(tmp_path / "s", pool)
    with pytest.raises(DalError, match="no study"):
        Study.open(tmp_path / "s")
    assert not list(tmp_path.iterdir())


def test_init_replaces_nothing(study, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path, cause in [
        (study.path, "already"),
        (tmp_path, "empty"),
        (tmp_path / "notes.txt", "file"),
    ]:
        with pytest.raises(DalError, match=cause):
            Study.create(path, small_pool())


def test_a_study_can_be_moved(study, tmp_path):
    study.label(answers(IDS[:6]))
    expected = study.select(4, dry_run=True)
    moved = Path(study.path).rename(tmp_path / "a [new] place")
    pd.testing.assert_frame_equal(Study.open(moved).select(4), expected)
