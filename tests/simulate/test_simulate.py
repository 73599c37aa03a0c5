import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import dal
from dal.cli import main
from dal.simulate import labels_needed, replay, savings

X, Y = (part[:400] for part in load_digits(return_X_y=True))


def test_a_replay_is_the_rounds_that_a_user_would_run():
    result = replay(X, Y, strategies=["auto"], seeds=2, budget=25, n=10)
    labels, accuracies = {}, []
    for n in (10, 10, 5):
        labels |= {row: Y[row] for row in dal.select(X, n, labels, random_state=1).tolist()}
        accuracies.append((dal.predict(X, labels)["predicted"] == Y).mean())
    assert result.labelled["auto", 1].tolist() == list(labels)
    curve = result.curves.query("seed == 1")
    assert (curve["labels"].tolist(), curve["accuracy"].tolist()) == ([10, 20, 25], accuracies)


def test_replays_give_the_same_curves_as_one_task_each_and_in_turn(monkeypatch):
    options = {"strategies": {"ours": dal.design.Auto(), "margin": "margin"}, "seeds": 1}
    options |= {"start": 10, "n": [5, 10]}
    together = replay(X, Y, **options)
    monkeypatch.setattr(dal.simulate.runs, "ONE_TASK_FLOATS", 0)
    pd.testing.assert_frame_equal(replay(X, Y, **options).curves, together.curves)
    assert np.array_equal(together.labelled["ours", 0][:10], together.labelled["margin", 0][:10])


def test_rows_without_truth_are_neither_picked_nor_scored():
    result = replay(X, dict(enumerate(Y[:30])), strategies=["auto"], seeds=1, budget=99, n=15)
    assert sorted(result.labelled["auto", 0]) == list(range(30))
    assert result.curves["accuracy"].iloc[-1] == 1


def test_the_truth_may_call_its_ids_id_as_an_export_does():
    keys = [f"k{row}" for row in range(60)]
    pool = pd.DataFrame(X[:60]).add_prefix("x").assign(key=keys)
    options = {"id_column": "key", "strategies": "random", "seeds": 1, "n": [10]}
    by_id = replay(pool, pd.DataFrame({"id": keys, "label": Y[:60]})[::-1], **options)
    pd.testing.assert_frame_equal(by_id.curves, replay(pool, Y[:60], **options).curves)


def test_savings_are_read_off_the_mean_curves():
    curve = pd.Series([0.5, 0.8, 0.7, 0.9], [10, 20, 30, 40])
    assert [labels_needed(curve, goal) for goal in (0.1, 0.65, 0.85)] == pytest.approx(
        [10, 15, 37.5]
    )
    points = {"random": [0.4, 0.6], "good": [0.5, 0.7], "bad": [0.1, 0.2]}
    rows = [(name, 0, 100 * (i + 1), a) for name, run in points.items() for i, a in enumerate(run)]
    saved = savings(pd.DataFrame(rows, columns=["strategy", "seed", "labels", "accuracy"]))[
        "saving"
    ]
    assert saved.tolist() == pytest.approx([1, 200 / 150, np.nan], nan_ok=True)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = [f"{row:04}" for row in range(len(X))]
    pd.DataFrame(X).add_prefix("x").assign(key=keys).to_csv("pool.csv", index=False)
    pd.DataFrame({"key": keys, "label": Y})[::-1].to_csv("truth.csv", index=False)
    np.save("short.npy", Y[:9])
    np.save("amounts.npy", np.sqrt(np.arange(len(X))))
    return [
        "simulate",
        "pool.csv",
        "--id-column",
        "key",
        "--budget",
        "30",
        "-n",
        "15",
        "--seeds",
        "1",
    ]


def test_the_command_writes_a_table_and_a_plot_and_says_what_was_saved(files, capsys, tmp_path):
    assert main([*files, "--truth", "truth.csv"]) == 0
    final = pd.read_csv("learning-curves.csv").groupby("strategy")["accuracy"].last()
    assert set(final.index) == {"auto", "margin", "random"} and final["auto"] > 0.9
    assert (tmp_path / "learning-curves.png").read_bytes().startswith(b"\x89PNG")
    assert f"{final['auto']:.1%}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--truth truth.csv --out truth.csv", "an input"),
        ("--truth short.npy --out truth.csv", "holds no learning curves"),
        ("--truth pool.csv", "no column 'label'"),
        ("--truth short.npy", "for 400 rows"),
        ("--truth truth.csv --strategies marign", "did you mean 'margin'"),
        ("--truth amounts.npy", "use --task regress"),
        ("--truth truth.csv --start 30", "cannot go from 30 to 30"),
        ("--truth truth.csv --plot curves.doc", "--plot must end"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(files, capsys, tmp_path, arguments, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main([*files, *arguments.split()]) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_regression_is_scored_by_the_root_mean_square_error(files, capsys):
    rows = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    values = np.where(np.arange(200) < 190, np.exp(2 * rows[:, 0]) - 3, np.nan)
    np.save("rows.npy", rows), np.save("values.npy", values)
    options = ["--task", "regress", "--budget", "30", "-n", "10", "--seeds", "1"]
    assert main(["simulate", "rows.npy", "--truth", "values.npy", *options]) == 0
    assert "rmse" in capsys.readouterr().out
    curves = pd.read_csv("learning-curves.csv")
    chosen = dal.select(rows, 10, task="regress", candidates=range(190))
    table = dal.predict(rows, pd.Series(values[chosen], chosen), task="regress")
    assert curves["rmse"][0] == pytest.approx(np.nanmean((table["predicted"] - values) ** 2) ** 0.5)
    falling = curves.assign(rmse=[4, 1, 0, 9, 8, 7, 4, 3, 2.5])
    assert savings(falling)["saving"].tolist() == pytest.approx([2, np.nan, 1], nan_ok=True)


def test_a_small_table_that_holds_its_own_truth_is_neither_leaked_nor_used_up(files, capsys):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["a", "b", "hard"])
    table.to_csv("alloys.csv", index=False)
    command = "simulate alloys.csv --truth alloys.csv --label-column hard --task regress"
    assert main([*command.split(), "--seeds", "1", "-n", "20", "--strategies", "auto"]) == 0
    curves, said = pd.read_csv("learning-curves.csv"), "".join(capsys.readouterr())
    assert curves["labels"].max() == 40 and curves["rmse"].min() > 0.4
    assert "Features come from: 'a', 'b'." in said
    assert "dal init my-study alloys.csv --task regress --label-column hard" in said
