import numpy as np
import pandas as pd
import pytest

from dal import DalError, DalWarning, Study
from tests.study.samples import CLASSES, IDS, ROWS, TRUTH, answers, durable_files, labels_of


def test_rounds_use_up_the_pool_once_and_each_label_lands_on_its_row(study):
    issued = []
    for _ in range(2):
        batch = study.select(50)
        issued += batch["id"].tolist()
        study.label(answers(batch["id"][:40]))
    assert list(batch) == ["id", "label", "rank", "gain", "predicted", "confidence", "reason"]
    assert batch["rank"].tolist() == list(range(1, 51))
    assert study.predict().set_index("id")["predicted"].to_dict() == TRUTH
    with pytest.warns(DalWarning):
        issued += study.select(50)["id"].tolist()
    with pytest.warns(DalWarning):
        assert study.select(1).empty
    assert sorted(issued) == sorted(IDS)
    status = study.status()
    assert [status[key] for key in ("rows", "labelled", "pending", "rounds")] == [ROWS, 80, 40, 3]


def test_a_dry_run_gives_the_real_batch_and_records_nothing(study):
    study.label(answers(IDS[:6]))
    before = durable_files(study.path)
    trial = study.select(8, dry_run=True)
    assert durable_files(study.path) == before
    pd.testing.assert_frame_equal(trial, Study.open(study.path).select(8))


def test_an_earlier_batch_comes_again_as_it_was_issued(study, tmp_path):
    first = study.select(6, out=tmp_path / "1.csv")
    study.label({key: CLASSES.index(label) for key, label in answers(first["id"]).items()})
    second = study.select(5, out=tmp_path / "2.csv")
    pd.testing.assert_frame_equal(study.batch(1, out=tmp_path / "1again.csv"), first)
    pd.testing.assert_frame_equal(study.batch(out=tmp_path / "2again.csv"), second)
    for number in "12":
        again = (tmp_path / f"{number}again.csv").read_bytes()
        assert again == (tmp_path / f"{number}.csv").read_bytes()
    for number in (0, 3):
        with pytest.raises(DalError, match=f"no round {number}"):
            study.batch(number)


def test_release_by_id_by_round_and_of_all(study):
    first, second = (study.select(4)["id"].tolist() for _ in range(2))
    study.label(answers(first[:1]))
    with pytest.warns(DalWarning, match=f"not pending.*{first[0]}"):
        assert study.release(first[:2]) == [first[1]]
    assert study.release([]) == []
    assert sorted(study.release(round=1)) == sorted(first[2:])
    assert study.select(1, candidates=first)["id"][0] in first[1:]
    assert len(study.release()) == len(second) + 1
    assert study.status()["pending"] == 0
    study.label(answers(second))
    assert len(labels_of(study)) == 5


@pytest.mark.parametrize("seed", range(2))
def test_any_run_of_changes_agrees_with_a_plain_model(study, seed):
    random, labels, pending = np.random.default_rng(seed), {}, set()
    for action in random.integers(4, size=25):
        some = random.choice(IDS[:40], 6, replace=False).tolist()
        if action == 0:
            picked = set(study.select(5, strategy="random", random_state=2**70)["id"])
            assert picked.isdisjoint({*labels, *pending})
            pending |= picked
        elif action == 1:
            given = {key: str(random.choice(CLASSES)) for key in some + sorted(pending)[:2]}
            study.label(given, restore=True)
            labels, pending = labels | given, pending - set(given)
        elif action == 2:
            pending -= set(study.release(sorted(pending)[::2]))
        else:
            for key in study.withdraw([key for key in some if key in labels]):
                del labels[key]
        assert labels_of(study) == labels
        assert study.status()["pending"] == len(pending)


def test_candidates_targets_and_probabilities_go_by_id(study, tmp_path):
    study.label(answers(IDS[:6]))
    (tmp_path / "ids.txt").write_text("\n".join(IDS[10:20]))
    assert set(study.select(5, candidates=tmp_path / "ids.txt", dry_run=True)["id"]) < {*IDS[10:20]}

    owls = [key for key in IDS if TRUTH[key] == "owl"]
    assert study.select(4, targets=owls, dry_run=True)["id"].isin(owls).sum() >= 3

    table = pd.DataFrame({"id": IDS, "cat": 0.98, "dog": 0.01, "owl": 0.01})
    table.loc[[50, 77], CLASSES] = [0.45, 0.45, 0.1]
    table[::-1].to_csv(tmp_path / "p.csv", index=False, sep=";", decimal=",")
    np.save(tmp_path / "p.npy", table[CLASSES].to_numpy())
    for source in (tmp_path / "p.csv", tmp_path / "p.npy", table, table.set_index("id")):
        batch = study.select(2, strategy="margin", probabilities=source, dry_run=True)
        assert set(batch["id"]) == {IDS[50], IDS[77]}
    with pytest.raises(DalError, match=r"must be numbers.*columns 'cat'"):
        study.select(2, probabilities=table.assign(cat="high"))


def test_an_open_study_sees_another_writer(study):
    study.select(3)
    other = Study.open(study.path)
    other.label(answers(IDS[:5]))
    theirs = other.select(50)
    assert labels_of(study) == answers(IDS[:5])
    assert not study.select(50)["id"].isin(theirs["id"]).any()


def test_a_second_round_rewrites_nothing_in_the_cache(study, tmp_path):
    def cached():
        return {p: p.stat().st_mtime_ns for p in (tmp_path / "study/cache").rglob("zarr.json")}

    study.select(5)
    before = cached()
    Study.open(study.path).select(5)
    assert before
    assert before.items() <= cached().items()


def test_a_mistyped_keyword_is_named(study):
    with pytest.raises(TypeError, match=r"^unexpected keyword argument 'seed'; .* random_state"):
        study.select(3, seed=1)
    assert study.status()["rounds"] == 0
