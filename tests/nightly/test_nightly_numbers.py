import numpy as np
import pandas as pd
import pytest

from dal import Study
from dal.cli import main

ROWS = np.random.default_rng(0).normal(size=(300, 2))
TRUTH = ROWS @ [1, 2] + np.random.default_rng(1).normal(scale=0.1, size=300)
CONFIG = """study = "study"
inbox = "inbox"
outbox = "outbox"
intake.settle_minutes = 0
batch = {size = 30, audit = 1}
"""


@pytest.fixture
def site(tmp_path):
    Study.create(tmp_path / "study", ROWS, task="regress").label(dict(enumerate(TRUTH[:30])))
    (tmp_path / "inbox/labels").mkdir(parents=True)
    (tmp_path / "outbox").mkdir()
    return tmp_path


def run(site, more, *arguments):
    (site / "nightly.toml").write_text(CONFIG + more)
    try:
        return main(["nightly", str(site / "nightly.toml"), *arguments])
    except SystemExit as exit:
        return exit.code


def test_nights_stop_once_enough_audit_rows_show_the_target_error(site):
    for night, target in enumerate([5, 5, 0.01, 5]):
        assert run(site, f"stop.target_error = {target}", "--slot", str(night)) == 0
        batch = site / f"outbox/batch-{night}.csv"
        assert batch.exists() == (night < 3)
        if batch.exists():
            ids = pd.read_csv(batch)["id"]
            answers = pd.DataFrame({"id": ids, "label": TRUTH[ids]})
            answers.to_csv(site / f"inbox/labels/{night}.csv", sep=";", decimal=",")
    lines = (site / "outbox/metrics.prom").read_text().splitlines()
    metrics = {line.split("{")[0]: line.split()[-1] for line in lines if line[0] != "#"}
    assert float(metrics["dal_error_low"]) < float(metrics["dal_error_estimate"]) < 0.3
    assert metrics["dal_nightly_stopped"] == "1.0"
    assert "std" in pd.read_csv(site / "outbox/predictions.csv")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("stop.target_accuracy = 0.9", "use stop.target_error"),
        ("stop.target_error = 0", "above 0"),
        ("predictions.model = 'poisson'", "needs classes"),
    ],
)
def test_keys_for_classes_are_refused(site, capsys, more, message):
    assert run(site, more, "--check") == 2
    assert message in capsys.readouterr().err
