import json

import numpy as np
import pandas as pd
import pytest

from dal import DalError, DalWarning, Study
from dal.cli import main
from dal.formats import read_table
from dal.study import predictions, sampling
from dal.study.estimates import mean_error
from tests.study.samples import IDS, durable_files, labels_of, small_pool

POOL = small_pool()
TRUTH = dict(zip(IDS, (1000 + POOL["a"] - 0.5 * POOL["b"]).tolist(), strict=True))
A, B, C = IDS[:3]


def measured(ids):
    return {key: TRUTH[key] for key in ids}


@pytest.fixture
def study(tmp_path):
    return Study.create(tmp_path / "study", POOL, id_column="key", task="regress")


def test_the_loop_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    own = POOL["key"].map(measured(IDS[:10]))
    POOL.assign(y=own).to_csv("pool.csv", sep=";", decimal=",", index=False)

    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    said = run("init s pool.csv --id-column key --task regress --label-column y")
    assert "Imported 10 labels." in said
    for audit in (0, 0.5):
        run(f"select s -n 20 --audit {audit} --out batch.xlsx")
        batch = read_table("batch.xlsx")
        assert list(batch) == ["id", "label", "rank", "gain", "predicted", "std", "reason"]
        assert (batch["std"] == "" if audit else batch["std"].astype(float) > 0).all()
        batch.assign(label=batch["id"].map(TRUTH)).to_csv("done.csv", sep=";", decimal=",")
        assert "20 new labels" in run("label s done.csv")
    run("predict s --out all.csv")
    table = pd.read_csv("all.csv", dtype={"id": str})
    assert list(table) == ["id", "label", "predicted", "std", "novel", "novelty"]
    error = (table["predicted"] - table["id"].map(TRUTH)).abs()[table["label"].isna()].mean()
    status = json.loads(run("status s --json"))
    assert error < min(0.5, status["error"]["high"])
    assert status["values"]["max"] == max(labels_of(Study.open("s")).values())
    assert "Mean absolute error on unlabelled rows at round 2" in run("status s")
    assert "0 new labels, 50 already recorded" in run("label s all.csv")
    assert "predicted" in run("select s -n 2 --dry-run")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_labels_pass_to_another_study_whole(study, tmp_path, suffix):
    given = measured(IDS[4:30]) | dict(zip(IDS, [0, -7, 1.234, 1e-300], strict=False))
    study.label(given)
    study.export(out=(out := tmp_path / f"labels{suffix}"))
    other = Study.create(tmp_path / "other", POOL, id_column="key", task="regress")
    other.label(out)
    assert labels_of(other) == given
    assert len(study.label(out).unchanged) == len(study.history()) == 30
    study.export(out=out)


def test_whole_numbers_stay_whole(study):
    study.label({A: 2**53 + 1, B: "3"})
    assert study.labels()["label"].dtype == "int64"
    study.label({C: 0.5})
    assert repr(study.labels()["label"].tolist()) == repr([2**53 + 1, 3, 0.5])


def test_a_file_with_one_bad_number_changes_nothing(study, tmp_path):
    (tmp_path / "l.csv").write_text(f"id,label\n{A},1.5\n{B},7 mm\n")
    before = durable_files(study.path)
    with pytest.raises(DalError, match=f"'7 mm' for the id '{B}'"):
        study.label(tmp_path / "l.csv")
    assert durable_files(study.path) == before
    with pytest.raises(DalError, match=f"'high' for the row with id '{A}'"):
        pool = POOL.assign(y="high")
        Study.create(tmp_path / "t", pool, id_column="key", task="regress", label_column="y")
    assert not (tmp_path / "t").exists()


def test_a_rounded_file_neither_corrects_nor_undoes(study, tmp_path):
    study.label(measured(IDS[:20]))
    path = tmp_path / "saved.csv"
    for digits in ("%.15g", "%.10g"):
        path.unlink(missing_ok=True)
        study.labels().to_csv(path, sep=";", decimal=",", float_format=digits)
        assert len(study.label(path).unchanged) == 20
    assert study.label({A: 5}).corrected == [A]
    with pytest.warns(DalWarning, match="since corrected"):
        assert study.label(path).superseded == [A]
    assert labels_of(study)[A] == 5
    study.label(path, restore=True)
    assert labels_of(study) == measured(IDS[:20])


def test_out_spares_a_number_that_the_study_lacks(study, tmp_path):
    (out := tmp_path / "batch.csv").write_text(f"id;label\n{A};2,50\n")
    study.label({A: 2.4})
    with pytest.raises(DalError, match="labels that the study lacks"):
        study.export(out=out)
    study.label(out)
    study.export(out=out)


def test_annotators_give_the_median(study, tmp_path):
    study.label({A: 0.1, B: 2}, annotator="u")
    assert study.label({A: 0.2, B: 2.0}, annotator="v").disputed == [A]
    assert labels_of(study) == {A: 0.15, B: 2}
    study.export(out=(old := tmp_path / "old.csv"))
    assert len(study.label(old).unchanged) == 2
    study.label({A: 900}, annotator="w")
    with pytest.warns(DalWarning, match="since corrected"):
        assert study.label(old).superseded == [A]
    assert labels_of(study)[A] == 0.2
    assert study.export(disagreements=True)["votes"].tolist() == ["u: 0.1; v: 0.2; w: 900"]
    study.export(out=old)
    study.label({A: 0.3})
    assert (labels_of(study)[A], study.status()["disputed"]) == (0.3, 0)


def test_rows_without_a_label(study):
    study.label(measured(IDS[:10]))
    study.skip([IDS[10]])
    assert study.withdraw([A]) == [A]
    study.exclude([B])
    table = study.predict()
    assert table["predicted"].isna().tolist() == [key == B for key in IDS]
    assert table["label"].dropna().tolist() == list(measured(IDS[2:10]).values())
    assert study.history()["kind"].tolist()[-3:] == ["number", "skip", "withdrawn"]
    assert study.status()["free"] == len(IDS) - 10


def test_appended_rows_bring_their_numbers(tmp_path):
    pool = POOL.assign(y=POOL["key"].map(TRUTH))
    study = Study.create(
        tmp_path / "s", pool[:9], id_column="key", task="regress", label_column="y"
    )
    assert study.append(pool[:20]).labelled == 11
    assert labels_of(study) == measured(IDS[:20])


def test_a_slip_is_the_first_suspect(study):
    study.label(measured(IDS[:60]) | {C: TRUTH[C] + 30})
    first = study.suspects(5).iloc[0]
    assert first["id"] == C
    assert first["gain"] > 4
    assert abs(first["predicted"] - TRUTH[C]) < 3


def test_an_audit_scores_the_guess_made_before_the_label(study):
    study.label(measured(IDS[:10]))
    before = study.predict().set_index("id")
    ids = study.select(12, audit=1)["id"]
    study.label(measured(ids[:10]))
    after = study.predict().set_index("id")
    study.select(1)
    status = study.status()
    misses = before["predicted"][ids[:10]] - pd.Series(measured(ids[:10]))
    assert status["error"]["estimate"] == pytest.approx(misses.abs().mean())
    assert (status["error"]["audited"], status["error"]["unanswered"]) == (10, 2)
    moved = (after["predicted"] - before["predicted"]).abs()[after["label"].isna()].mean()
    assert status["changes"] == [{"round": 2, "amount": pytest.approx(moved)}]


ERRORS = {
    "normal": lambda random, n: random.normal(size=n),
    "Student's t of 3 degrees": lambda random, n: random.standard_t(3, n),
    "log-normal": lambda random, n: random.lognormal(size=n),
    "a twentieth ten times larger": lambda r, n: r.normal(size=n) * (1 + 9 * (r.random(n) < 0.05)),
}


@pytest.mark.parametrize("law", ERRORS)
@pytest.mark.parametrize("count", [10, 50, 200])
def test_the_interval_covers_the_mean_error(law, count):
    random = np.random.default_rng(0)
    pool = np.abs(ERRORS[law](random, 100_000))
    found = pd.DataFrame(map(mean_error, random.choice(pool, (1000, count))))
    assert ((found["low"] <= pool.mean()) & (pool.mean() <= found["high"])).mean() >= 0.95
    assert found["high"].median() / pool.mean() < 1 + 15 / np.sqrt(count)


@pytest.mark.parametrize("unit", [0, 1e-200, 1e150])
def test_the_interval_has_the_unit_of_the_errors(unit):
    errors = np.array([1.0, 2, 4])
    scaled = {name: unit * value for name, value in mean_error(errors).items()}
    assert mean_error(unit * errors) == pytest.approx(scaled, rel=1e-12, abs=0)


def test_what_needs_classes_is_refused_by_name(study, tmp_path):
    study.label(measured(IDS[:5]))
    refused = {
        "--classes": lambda: Study.create(tmp_path / "t", POOL, task="regress", classes=[1]),
        "--classes has": lambda: study.label({A: 1}, classes=[1]),
        "rename": lambda: study.rename(TRUTH[A], 2),
        "--probabilities": lambda: study.select(1, probabilities=np.ones((len(IDS), 2)) / 2),
        "'margin'": lambda: study.select(1, strategy="margin"),
        "'harmonic'": lambda: study.predict(model="harmonic"),
        "'wsvm'": lambda: study.predict(open_set="wsvm"),
    }
    for name, call in refused.items():
        with pytest.raises(DalError, match=f"{name}.* regression"):
            call()
    with pytest.raises(DalError, match="did you mean 'regress'"):
        Study.create(tmp_path / "t", POOL, task="regression")


def test_label_studio_asks_for_a_number_and_suggests_none(study, tmp_path):
    study.label(measured(IDS[:5]))
    study.select(3, out=tmp_path / "tasks.json", format="label-studio")
    tasks = json.loads((tmp_path / "tasks.json").read_text())
    assert [(list(task["data"]), task["predictions"]) for task in tasks] == [(["dal_id"], [])] * 3
    assert '<Number name="label"' in (tmp_path / "tasks.xml").read_text()


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_predictions_in_runs_are_those_of_the_whole(study, tmp_path, monkeypatch, suffix):
    study.label(measured(IDS[:10]))
    study.exclude([IDS[70]])
    whole, parts = tmp_path / f"whole{suffix}", tmp_path / f"parts{suffix}"
    table = study.predict(out=whole, false_alarm_rate=0.3)
    monkeypatch.setattr(predictions, "ROWS_AT_ONCE", 50)
    counts = study.write_predictions(parts, false_alarm_rate=0.3)
    assert counts == {"rows": len(IDS), "novel": table["novel"].sum()}
    read = pd.read_csv if suffix == ".csv" else pd.read_parquet
    assert read(parts).equals(read(whole))


def test_a_sample_drawn_in_runs_is_that_of_the_whole(monkeypatch):
    monkeypatch.setattr(sampling, "ROWS_AT_ONCE", 64)
    whole = sampling.some_of(np.arange(1, 1000, 2), 40, 3, "test")
    assert np.array_equal(sampling.at_random(1000, 40, 3, "test", np.arange(0, 1000, 2)), whole)
