import re

import numpy as np
import pandas as pd
import pytest

from dal import Study
from dal.report import suspects
from dal.report.bands import Bands
from tests.report.test_report_page import cells, marks, page_of


def test_the_page_agrees_with_a_study_of_numbers(measured, tmp_path):
    page, status, table = page_of(measured, tmp_path), measured.status(), measured.predict()
    bands = cells(page, "values")
    edges = [float(row[0].split(" ")[-1].replace(",", "")) for row in bands[:-1]]
    assert len(edges) > 4
    for place, name in ((1, "label"), (2, "predicted")):
        counts = np.histogram(table[name].dropna(), [-np.inf, *edges, np.inf])[0]
        assert [int(row[place]) for row in bands] == counts.tolist()
    assert len(re.findall('<path stroke="#', page)) == len(bands)
    assert len(marks(page, "labelled")) == status["labelled"]
    assert cells(page, "suspects")[0][0] == "0"
    shown = re.findall(r"Round \d: ([\d.]+) \([^<]*from 12 rows", page)
    errors = [audit["estimate"] for audit in status["audits"][:2]]
    assert list(map(float, shown)) == pytest.approx(errors, rel=0.01)
    assert not re.search("Accuracy|Classes|known class", page)


def test_from_no_number_to_equal_ones(tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 2))
    study = Study.create(tmp_path / "study", rows, task="regress")
    assert cells(page_of(study, tmp_path), "values") == []
    for count in (1, 4):
        study.label(dict.fromkeys(range(count), 7))
        assert cells(page_of(study, tmp_path), "values") == [["Any", str(count), "40", ""]]


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x,
        lambda x: 1e9 + x / 100,
        lambda x: 1e-30 * x,
        lambda x: np.exp(4 * x),
        lambda x: np.r_[x[1:], 1e12],
    ],
)
def test_bands_part_any_values(change):
    values = change(np.random.default_rng(0).normal(size=2000))
    bands = Bands.around(values)
    assert bands.of(pd.Series(values)).value_counts(normalize=True).max() < 0.4
    assert len(set(bands.names())) == len(bands.edges) + 1 <= 16
    assert max(map(len, bands.names())) < 42


def test_values_that_are_nearly_all_equal_get_bands():
    assert len(Bands.around(np.r_[np.full(999, 5.0), 6]).names()) == 2


def test_only_so_many_classes_are_checked_and_the_latest_always(tmp_path, monkeypatch):
    monkeypatch.setattr(suspects, "MOST_CHECKED", 40)
    rows = np.random.default_rng(0).normal(size=(200, 2)) + 9 * (np.arange(200) % 2)[:, None]
    study = Study.create(tmp_path / "study", rows)
    study.label({row: row % 2 for row in range(150)})
    study.label({70: 1})
    page = page_of(study, tmp_path)
    assert cells(page, "suspects")[0][0] == "70"
    assert "of the 40 checked here" in page
