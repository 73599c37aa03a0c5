"""Texts and metadata in; workbooks, JSON Lines and Label Studio out and back."""

import json
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import dal
from dal import DalError, DalWarning, Study
from dal.blocks import Blocks
from dal.formats import open_pool, read_table, write_table
from dal.pipeline import Scaling
from dal.pipeline.featurise import featurised
from dal.store import Folder
from dal.study.workspace import Workspace
from tests.study.samples import labels_of

TOPICS = {"bill": "invoice refund card", "007": "login password reset", "猫": "包裹还没有到"}
IDS = ["007", "7", "=1+1", "'=1+1", "1234567890123456789", *(f"t{i}" for i in range(25))]
TRUTH = {key: list(TOPICS)[row % 3] for row, key in enumerate(IDS)}
NOTES = ["=2+2", "<r><t>x</t></r>", "<script>", "two\nlines", "http://a.example/x"] * 6
POOL = pd.DataFrame(
    {"id": IDS, "body": [f"{TOPICS[TRUTH[key]]} {key}" for key in IDS], "Label": NOTES}
)
OWN = ["id", "label", "rank", "gain", "predicted", "confidence", "reason"]


@pytest.fixture
def tickets(tmp_path, monkeypatch):
    monkeypatch.setattr("dal.study.segments._KEPT_PART_BYTES", 300)
    study = Study.create(tmp_path / "s", POOL, text="body", keep=["label"])
    study.label({key: TRUTH[key] for key in IDS[-6:]})
    return study


def test_a_study_can_give_later_texts_the_same_features(tickets):
    _, segments = Workspace(Folder.at(tickets.path)).latest()
    later = segments.featuriser().transform(Blocks.of([pa.array(POOL["body"][:4].tolist())]))
    stored = Scaling.from_arrays(segments.scaling()).apply(later.gather())
    np.testing.assert_allclose(stored, segments.rows().gather()[:4], atol=1e-6)


def test_the_functions_take_texts_and_sparse_rows():
    labels, truth = dict(enumerate(TOPICS)), list(TRUTH.values())
    assert dal.predict(POOL, labels, text="body")["predicted"].tolist() == truth
    rows = np.arange(len(IDS))
    places = (np.r_[rows, rows], np.r_[rows % 3, 1000 * rows + 3])
    matrix = scipy.sparse.coo_array((np.r_[rows * 0 + 5, rows * 0 + 1], places))
    assert dal.predict(matrix, labels)["predicted"].tolist() == truth
    with pytest.raises(DalError, match="needs --text"):
        dal.select(matrix, 1, encoder="any")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_a_batch_shows_its_texts_and_comes_back(tickets, tmp_path, suffix):
    batch = tickets.select(24, out=(out := tmp_path / f"batch{suffix}"))
    written = read_table(out)
    assert list(written) == [*OWN, "body", "meta_Label"]
    shown = written.set_index("id").loc[IDS[:24], ["body", "meta_Label"]]
    assert shown.to_numpy().tolist() == POOL[["body", "Label"]][:24].to_numpy().tolist()
    with pytest.warns(DalWarning, match="holds no answer"):
        assert not tickets.label(out).new
    write_table(batch.assign(label=batch["id"].map(TRUTH)), out)
    with pytest.raises(DalError, match="lacks"):
        tickets.batch(out=out)
    tickets.label(out)
    assert labels_of(tickets) == TRUTH
    assert tickets.predict(out=out)["body"].tolist() == POOL["body"].tolist()


def test_scale_none_leaves_a_sparse_column_in_its_own_unit():
    matrix = scipy.sparse.lil_array((30, 200))
    matrix.setdiag(1, k=1)
    matrix[:, 0] = 1000 * np.arange(1, 31)[:, None]
    for scale, longest in (("none", 30_000), ("auto", 2.7)):
        with open_pool(matrix) as given, featurised(given, None, scale) as (pool, _):
            assert np.linalg.norm(pool.rows.gather()[-1]) == pytest.approx(longest, rel=0.1)


def test_the_workbook(tickets, tmp_path):
    tickets.select(24, out=tmp_path / "b.xlsx")
    with ZipFile(tmp_path / "b.xlsx") as book:
        sheet, classes = (
            ElementTree.fromstring(book.read(f"xl/worksheets/sheet{n}.xml")) for n in (1, 2)
        )
    assert sheet.find(".//{*}pane").get("state") == "frozen"
    assert not sheet.findall(".//{*}f") + sheet.findall(".//{*}hyperlink")
    assert {row[0].get("t") for row in sheet.findall(".//{*}row")} == {"inlineStr"}
    assert float(sheet.find(".//{*}col").get("width")) > 19
    assert {row.get("ht") for row in sheet.findall(".//{*}row")} == {None, "30"}
    rule = sheet.find(".//{*}dataValidation")
    assert (rule.get("sqref"), rule[0].text) == ("B2:B25", "classes!$A$1:$A$3")
    assert {text.text for text in classes.findall(".//{*}t")} == set(TOPICS)


def test_tasks_for_label_studio(tickets, tmp_path):
    batch = tickets.select(5, out=tmp_path / "b.json", format="label-studio")
    tasks = json.loads((tmp_path / "b.json").read_bytes())
    assert [task["data"]["dal_id"] for task in tasks] == batch["id"].tolist()
    guesses = [task["predictions"][0]["result"][0]["value"]["choices"][0] for task in tasks]
    assert guesses == batch["predicted"].tolist()
    view = ElementTree.parse(tmp_path / "b.xml")
    assert {choice.get("value") for choice in view.iter("Choice")} == set(TOPICS)
    assert [text.get("value") for text in view.iter("Text")] == ["$body", "$meta_Label"]
    with pytest.warns(DalWarning, match="holds no answer"):
        assert not tickets.label(tmp_path / "b.json").new
    tickets.batch(out=tmp_path / "b.json", format="label-studio")
    (tmp_path / "b.xml").write_text("somebody's own")
    with pytest.raises(DalError, match=r"b\.xml would be replaced"):
        tickets.select(5, out=tmp_path / "b.json", format="label-studio")


def annotation(number, who, *choices, **more):
    result = [{"from_name": "label", "type": "choices", "value": {"choices": list(choices)}}]
    return {"id": number, "completed_by": who, "result": result * bool(choices), **more}


def export(path, **tasks):
    drafts = [annotation(0, 1, "猫")]
    records = [
        {
            "id": 0,
            "data": {"dal_id": key},
            "annotations": made,
            "drafts": drafts,
            "predictions": drafts,
        }
        for key, made in tasks.items()
    ]
    path.write_text(json.dumps(records))
    return path


def test_the_three_exports_of_label_studio_are_the_same_answers(tickets, tmp_path):
    full = export(
        tmp_path / "full.json",
        t0=[annotation(1, 1, "007")],
        t1=[annotation(2, 1, "bill"), annotation(3, 2, "猫")],
        t2=[annotation(4, 1, was_cancelled=True)],
        t3=[],
    )
    flat = pd.DataFrame(
        [(7, "t0", "007", 1, 1), (8, "t1", "bill", 1, 2), (8, "t1", "猫", 2, 3)],
        columns=["id", "dal_id", "label", "annotator", "annotation_id"],
    )
    flat.to_json(tmp_path / "min.json", orient="records")
    flat.assign(updated_at="2024").rename(columns=str.upper).to_csv(
        tmp_path / "flat.csv", index=False
    )
    done = tickets.label(full)
    assert (done.new, done.disputed, done.skipped) == (["t0"], ["t1"], ["t2"])
    tickets.label({"t0": "bill"})
    count = len(tickets.history())
    for path in (full, tmp_path / "min.json", tmp_path / "flat.csv"):
        with pytest.warns(DalWarning, match="'t0'"):
            assert tickets.label(path).superseded == ["t0"]
    assert (len(tickets.history()), labels_of(tickets)["t0"]) == (count, "bill")
    with pytest.raises(DalError, match="export of Label Studio"):
        tickets.select(1, out=full, format="label-studio")
    with pytest.raises(DalError, match="Label Studio's own"):
        tickets.label(flat.drop(columns="dal_id").assign(lead_time=1.5))
    with pytest.raises(DalError, match="'t5'; keep one"):
        tickets.label(export(full, t5=[annotation(9, 1, "bill", "猫")]))
