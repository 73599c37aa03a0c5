import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

from dal import DalError, Study
from dal.cli import main
from dal.report import figures, findings, write_report
from dal.report.embedding import embed


def page_of(study, tmp_path, **options):
    write_report(study, tmp_path / "report.html", **options)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def marks(page, kind):
    return [unescape(t) for t in re.findall(f'href="#{kind}-mark" x[^>]*><title>([^<]*)', page)]


def cells(page, section):
    html = re.search(f'<section id="{section}">(.*?)</section>', page, re.S)[1]
    rows = (row.split("<td")[1:] for row in re.findall("<tr><td.*", html))
    return [[unescape(re.sub("^[^>]*>|<[^>]*>", "", cell)) for cell in row] for row in rows]


def small_study(tmp_path, rows=60):
    return Study.create(tmp_path / "study", np.random.default_rng(0).normal(size=(rows, 3)))


def test_the_page_agrees_with_the_study(grown, tmp_path):
    page, status, predictions = page_of(grown, tmp_path), grown.status(), grown.predict()
    novel = predictions.loc[predictions["novel"], "id"]
    assert len(novel) > 50
    assert marks(page, "novel") == [f"{key}: novel" for key in novel]
    assert len(marks(page, "labelled")) == status["labelled"]
    assert len(marks(page, "selected")) == status["pending"]
    assert {f"{key}: selected" for key in grown.batch()["id"]} <= set(marks(page, "selected"))
    size = (predictions["predicted"] == "cat").sum()
    assert ["cat", "–", str(status["classes"]["cat"]), str(size), ""] in cells(page, "classes")
    assert cells(page, "suspects")[0][:3] == ["<script>0", "猫", "cat"]
    assert "Selecting the batch" in [row[0] for row in cells(page, "times")]
    audits = [(str(a["round"]), str(a["right"]), str(a["audited"])) for a in status["audits"][:2]]
    assert re.findall(r"Round (\d): [^<]*, (\d+) of (\d+) right", page) == audits


def test_the_options_of_predict_apply(grown, tmp_path):
    usual, eager = (grown.predict(false_alarm_rate=rate)["novel"].sum() for rate in (0.01, 0.3))
    assert len(marks(page_of(grown, tmp_path, false_alarm_rate=0.3), "novel")) == eager > usual


def test_users_text_stays_text(grown, tmp_path):
    page = page_of(grown, tmp_path)
    assert not re.search("<script|<img|<b>study", page)
    assert "&lt;script&gt;document" in page
    assert "{{ 7*7 }}" in page


def test_each_layer_is_capped_and_says_so(grown, tmp_path, monkeypatch):
    monkeypatch.setattr(findings, "CAPS", dict.fromkeys(findings.CAPS, 7))
    page = page_of(grown, tmp_path)
    assert [len(marks(page, kind)) for kind in ("labelled", "selected", "novel")] == [7, 7, 7]
    assert len(re.findall(r"M\d+ \d+h0", page)) == 7
    assert f"7 of {grown.status()['labelled']}" in page


def test_from_no_labels_to_a_new_class(tmp_path):
    study = small_study(tmp_path)
    page = page_of(study, tmp_path)
    assert len(re.findall(r"M\d+ \d+h0", page)) == 60
    assert cells(page, "classes") == marks(page, "novel") == []
    study.label({0: 7, 1: 7})
    page = page_of(study, tmp_path)
    assert cells(page, "classes") == [["7", "–", "2", "60", ""]]
    assert "Not measured yet" in page
    study.label({study.select(1)["id"][0]: 8})
    study.exclude([1])
    page = page_of(study, tmp_path)
    assert re.search(r"Newest, from round 1:\s*<b>8</b>", page)
    assert sum(int(row[3]) for row in cells(page, "classes")) == 59
    assert cells(page, "suspects") == []
    study.exclude([0, *range(2, 60)])
    assert not re.search(r"M\d+ \d+h0", page_of(study, tmp_path))


def test_a_thousand_classes(tmp_path):
    study = small_study(tmp_path, 1010)
    study.label({row: f"class {row}" for row in range(1000)})
    page = page_of(study, tmp_path)
    assert len(cells(page, "classes")) == 1000
    assert len(page) < 400_000


def test_times_are_the_latest_round_beside_the_median():
    timings = [(1, "graph", 60), (1, "fit", 1), (2, "fit", 3), (3, "fit", 5), (3, "fit", 3)]
    times = figures.stage_times(pd.DataFrame(timings, columns=["round", "stage", "seconds"]))
    assert (times["round"], times["total"]) == (3, 8)
    assert times["stages"] == [{"name": "fit", "seconds": 8, "median": 3, "bar": 100}]


def test_damaged_features_are_rebuilt(tmp_path):
    study = small_study(tmp_path)
    before = re.findall(r"M\d+ \d+h0", page_of(study, tmp_path))
    chunks = [p for p in tmp_path.glob("study/cache/smoothed-10-*/**/c/**/*") if p.is_file()]
    chunks[0].write_bytes(b"damaged")
    assert re.findall(r"M\d+ \d+h0", page_of(study.path, tmp_path)) == before


def test_out_replaces_only_a_report(tmp_path, capsys):
    pool = tmp_path / "pool.csv"
    pool.write_text("a,b\n1,2\n3,5\n4,4\n")
    study = Study.create(tmp_path / "study", pool)
    (tmp_path / "link.html").symlink_to(pool)
    (tmp_path / "mine.html").write_text("<!doctype html>mine")
    refused = {
        "pool.csv": "must end in .html",
        "link.html": "not a report",
        "mine.html": "not a report",
        "study/segments/report.html": "own files",
        "missing/report.html": "does not exist",
    }
    for name, cause in refused.items():
        assert main(["report", study.path, "--out", str(tmp_path / name)]) == 1
        assert cause in capsys.readouterr().err
    assert pool.read_text() == "a,b\n1,2\n3,5\n4,4\n"
    for _ in range(2):
        assert main(["report", study.path, "--out", str(tmp_path / "report.html")]) == 0


def test_a_failed_write_keeps_the_earlier_report(grown, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = page_of(grown, tmp_path)
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(DalError, match="No space"):
        write_report(grown, tmp_path / "report.html", false_alarm_rate=0.3)
    assert [file.read_text(encoding="utf-8") for file in tmp_path.iterdir()] == [before]


def test_the_map_keeps_classes_together_despite_a_wild_row():
    rows, digits = (part[:700] for part in load_digits(return_X_y=True))
    rows[0] *= 1e6
    points = embed(rows.astype(np.float32))
    nearest = kneighbors_graph(np.c_[points.real, points.imag], 1).indices
    assert np.mean(digits[nearest] == digits) > 0.9


@pytest.mark.parametrize("shape", [(1, 3), (2, 1), (5, 200), (40, 1)])
@pytest.mark.parametrize("scale", [0, 1])
def test_any_rows_land_on_the_map(shape, scale):
    points = embed(scale * np.random.default_rng(0).normal(size=shape).astype(np.float32))
    parts = np.r_[points.real, points.imag]
    assert len(points) == shape[0]
    assert ((parts >= 0) & (parts <= 1)).all()
