from pathlib import Path

import numpy as np
import pytest

from dal import Study
from dal.cli import main
from tests.study.samples import IDS, answers, small_pool


@pytest.fixture
def used(tmp_path):
    pool = small_pool().assign(note="a note")
    pool.loc[[5, 100], "a"] = np.nan
    with pytest.warns(match="left out"):
        study = Study.create(
            tmp_path / "s", pool[:90], id_column="key", keep=["note"], invalid="skip"
        )
        study.append(pool[90:])
    study.label(answers(IDS[:4]))
    study.select(3)
    return study


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)


def test_damage_to_any_file_is_found(used, capsys):
    assert main(["verify", used.path]) == 0
    root = Path(used.path)
    files = [path for path in root.rglob("*") if path.is_file() and path.name != "lock"]
    latest = max(root.glob("manifests/*"))
    # A damaged record hides what it names, so records go last.
    records = [path for path in files if path.name in ("segment.json", "record.json")]
    metadata = [path for path in files if path.name == "zarr.json"]
    for group in (set(files) - {latest, *records, *metadata}, metadata, records):
        for path in group:
            flip_a_bit(path)
        found = used.verify()
        named = [*found.damaged, *found.derived]
        assert [path for path in group if not any(map(path.is_relative_to, named))] == []
        assert not any("/cache/" in path for path in found.damaged)
        for path in group:
            flip_a_bit(path)
    next(root.glob("segments/*/blocks/0/rows/c/0/0")).unlink()
    assert main(["verify", used.path]) == 1
    assert "rows/c/0/0 (the chunk is missing)" in capsys.readouterr().out


def test_damage_in_the_cache_fails_nothing_and_is_rebuilt(used, capsys):
    expected = used.predict()
    flip_a_bit(next(Path(used.path).glob("cache/features-*/*/0/rows/c/0/0")))
    assert main(["verify", used.path]) == 0
    assert "Derived" in capsys.readouterr().out
    assert Study.open(used.path).predict().equals(expected)
