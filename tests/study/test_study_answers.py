"""Classes, skips, exclusions, votes and altered ids."""

from collections import Counter
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from dal import DalError, DalWarning, Study
from dal.study.votes import Tally
from tests.study.samples import CLASSES, IDS, ROWS, answers, durable_files, labels_of, small_pool

A, B, C = IDS[:3]


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def test_declared_classes_refuse_a_typo_and_name_the_nearest(tmp_path):
    classes = write(tmp_path / "classes.csv", "\ufeffClass\r\ncat\r\ndog\r\n")
    study = Study.create(tmp_path / "s", small_pool(), id_column="key", classes=classes)
    for typo in ("catt", "CAT"):
        with pytest.raises(DalError, match=f"did you mean 'cat'.*'{B}'"):
            study.label({A: "dog", B: typo})
    assert study.status()["labelled"] == 0
    assert study.label({A: "owl", B: "cat "}, classes=CLASSES).new == [A, B]
    with pytest.raises(DalError, match="lacks 'owl'"):
        study.label({}, classes=classes)
    study.rename("dog", "hound")
    assert study.status()["declared"] == ["cat", "hound", "owl"]


def test_the_pools_labels_are_imported_when_asked(tmp_path):
    pool = small_pool().assign(kind=["cat", "dgo", "", None] + [None] * (ROWS - 4))
    options = {"id_column": "key", "label_column": "kind"}
    with pytest.raises(DalError, match=f"did you mean 'dog'.*'{B}'"):
        Study.create(tmp_path / "s", pool, classes=CLASSES, **options)
    assert not (tmp_path / "s").exists()
    study = Study.create(tmp_path / "s", pool, **options)
    study.label({C: "owl"})
    assert labels_of(study) == {A: "cat", B: "dgo", C: "owl"}


def test_a_merge_holds_for_old_files_and_batches_still_out(study):
    old = {A: "cat", B: "kitten", C: "dog"}
    study.label(old)
    study.select(5)
    assert study.rename("kitten", "cat") == [B]
    assert study.rename(["cat"], "Cat") == [A, B]
    assert set(study.batch()["predicted"]) <= {"Cat", "dog"}
    before = durable_files(study.path)
    with pytest.warns(DalWarning, match="renamed"):
        assert study.label(old).unchanged == [A, B, C]
    assert durable_files(study.path) == before
    with pytest.warns(DalWarning, match="'kitten' is recorded as 'Cat'"):
        study.label({IDS[3]: "kitten"})
    assert study.status()["classes"] == {"Cat": 3, "dog": 1}
    assert study.history()["given_as"].tolist() == ["cat", "kitten", "dog", "Cat"]
    for names, cause in ((("dgo", "x"), "did you mean 'dog'"), (("dog", "cat"), "only in case")):
        with pytest.raises(DalError, match=cause):
            study.rename(*names)


def test_an_old_file_does_not_undo_a_swap_of_names(study):
    study.label(old := {A: "cat", B: "dog"})
    for names in (("cat", "x"), ("dog", "cat"), ("x", "dog")):
        study.rename(*names)
    with pytest.warns(DalWarning, match="--restore"):
        study.label(old)
    assert labels_of(study) == {A: "dog", B: "cat"}


def test_skipped_and_excluded_rows_are_not_asked_for(study):
    study.label(answers(IDS[:6]))
    asked = study.select(2, candidates=IDS[6:8])["id"].tolist()
    with pytest.warns(DalWarning, match=A):
        assert study.skip([A, IDS[6]]) == [IDS[6]]
    assert study.exclude([B, IDS[7], IDS[8]]) == [B, IDS[7], IDS[8]]
    status = study.status()
    assert [status[key] for key in ("labelled", "pending", "skipped", "excluded")] == [5, 0, 1, 3]
    guessed = study.predict().set_index("id")["predicted"].notna()
    assert guessed.index[~guessed].tolist() == [B, IDS[7], IDS[8]]
    with pytest.warns(DalWarning, match="batch has"):
        assert set(study.select(ROWS, strategy="random", audit=0.5)["id"]) == set(IDS[9:])
    study.withdraw([IDS[6]])
    study.exclude([B, IDS[7]], undo=True)
    assert labels_of(study) == answers(IDS[:6])
    assert set(study.select(2)["id"]) == set(asked)


def test_the_most_votes_win_and_a_tie_waits_for_a_ruling(study, tmp_path):
    rows = [(A, "cat", "x"), (A, "cat", "y"), (A, "dog", "z"), (B, "cat", "x"), (B, "dog", "y")]
    votes = pd.DataFrame(rows, columns=["id", "label", "annotator"])
    done = study.label(votes)
    assert (done.new, done.disputed, labels_of(study)) == ([A], [A, B], {A: "cat"})
    with pytest.warns(DalWarning, match="batch has 1"):
        assert study.select(2, candidates=[B, C])["id"].tolist() == [C]
    listing = study.export(disagreements=True, out=tmp_path / "d.csv")
    assert listing["votes"].tolist() == ["x: cat; y: cat; z: dog", "x: cat; y: dog"]
    assert study.label({A: "dog"}, annotator="y").corrected == [A]
    assert study.label({B: "dog"}).new == [B]
    with pytest.warns(DalWarning, match="--restore"):
        assert study.label(votes).superseded == [A, B]
        assert study.label({B: "cat"}, annotator="late").superseded == [B]
    assert labels_of(study) == {A: "dog", B: "dog"}
    for _ in range(2):
        study.export(history=True, out=tmp_path / "history.csv")


def replayed(events):
    """The rule, one record at a time."""
    votes, skipped = {}, False
    for kind, value, annotator in events:
        if kind == "withdrawn" or (kind == "class" and annotator is None):
            votes, skipped = {}, False
        if kind == "class":
            votes = {who: vote for who, vote in votes.items() if who} | {annotator: value}
        skipped |= kind == "skip"
    first, second, *_ = [*Counter(votes.values()).most_common(), (None, 0), (None, 0)]
    return first[0] if first[1] > second[1] else None, second[1] > 0, skipped and not votes


def test_the_tally_agrees_with_a_replay():
    rng, count = np.random.default_rng(0), 1500
    columns = {
        "position": rng.integers(300, size=count),
        "kind": rng.choice(["class", "skip", "withdrawn"], count, p=[0.8, 0.1, 0.1]).tolist(),
        "value": rng.choice(CLASSES, count).tolist(),
        "annotator": rng.choice([None, *"uvwxyz"], count).tolist(),
    }
    tally, records = Tally(pd.DataFrame(columns)), list(zip(*columns.values(), strict=True))
    assert min(map(len, (tally.tied, tally.skipped))) > 0
    for row in range(300):
        found = tally.winners.get(row), row in tally.disputed, row in tally.skipped
        assert found == replayed(record[1:] for record in records if record[0] == row)


def study_with(path, ids):
    return Study.create(
        path,
        small_pool().assign(key=[*ids, *(f"r{i}" for i in range(len(ids), ROWS))]),
        id_column="key",
    )


@pytest.mark.parametrize(
    ("own", "altered"),
    [
        ("007", "7"),
        ("1e5", "100000"),
        ("1.50", "1.5"),
        ("1.250", "1250"),
        ("1234567890123456789", "1234567890123460000"),
        ("1234567890123456789", "1234567890123450000"),
    ],
)
def test_an_altered_id_never_matches_another_row(tmp_path, own, altered):
    study = study_with(tmp_path / "s", [own, altered])
    study.select(2, candidates=[own, "r5"], strategy="random")
    study.select(2, candidates=[altered, "r6"], strategy="random")
    for rows in ("{0},cat\nr5,dog", "{0},cat", "{0},cat\n{0},dog", "{0},cat\n{0},\nr6,"):
        with pytest.raises(DalError, match=f"may be '{own}' as a spreadsheet"):
            study.label(write(tmp_path / "l.csv", f"id,label\n{rows.format(altered)}\n"))
    # The other batch, a file that has both, and a user who vouches for the ids.
    for label, rest in (("a", "r6,"), ("b", f"{own},"), ("c", "")):
        path = write(tmp_path / "l.csv", f"id,label\n{altered},{label}\n{rest}\n")
        study.label(path, exact_ids=not rest)
        assert labels_of(study) == {altered: label}


def test_an_id_that_pandas_made_a_number_is_doubted_and_a_text_is_not(tmp_path):
    study = study_with(tmp_path / "s", ["007", "7"])
    with pytest.raises(DalError, match="may be '007'"):
        study.label({7: "cat"})
    assert study.label({"7": "cat"}).new == ["7"]


def test_bad_probabilities_are_named_by_id(study):
    array = np.full((ROWS, 2), 0.5)
    array[4, 0] = 1.5
    for probabilities in (array, pd.DataFrame(array).assign(id=IDS)[::-1]):
        with pytest.raises(DalError, match=f"the ids '{IDS[4]}'"):
            study.select(3, probabilities=probabilities)


def test_probabilities_as_pandas_saves_them(study, tmp_path):
    table = pd.DataFrame({"ID": IDS, "cat": 0.9, "dog": 0.1}).sample(frac=1, random_state=0)
    table.loc[7, ["cat", "dog"]] = 0.5
    table.to_parquet(tmp_path / "p.parquet")
    table.reset_index(names="Unnamed: 0").to_csv(tmp_path / "p.csv")
    options = {"strategy": "margin", "dry_run": True}
    for source in (table, tmp_path / "p.parquet", tmp_path / "p.csv"):
        assert study.select(1, probabilities=source, **options)["id"].tolist() == [IDS[7]]
    table.drop(columns="ID").to_csv(tmp_path / "p.csv")
    with pytest.raises(DalError, match="no column 'id'"):
        study.select(1, probabilities=tmp_path / "p.csv")
    with pytest.raises(DalError, match=f"twice for the ids '{IDS[7]}'"):
        study.select(1, probabilities=pd.concat([table, table.loc[[7]]]))


def test_a_list_of_ids_is_guarded_against_altered_ones(tmp_path):
    study = study_with(tmp_path / "s", ["007", "7"])
    listing = write(tmp_path / "ids.csv", "id\n7\nr5\n")
    for ids in (listing, [7]):
        with pytest.raises(DalError, match="may be '007'"):
            study.exclude(ids)
        with pytest.raises(DalError, match="may be '007'"):
            study.select(1, candidates=ids)
    study.select(2, candidates=write(tmp_path / "ids.txt", "7\nr5\n"), strategy="random")
    assert study.release(listing) == ["7", "r5"]  # it is that batch


def test_a_batch_that_pandas_saves_half_filled_and_then_whole(study, tmp_path):
    batch = study.select(4, strategy="random")
    for labels in ([0, 1, np.nan, np.nan], [0, 1, 1, 0]):
        batch.assign(label=labels).to_csv(tmp_path / "b.csv")
        with pytest.warns(DalWarning) if labels[-1] == 0 else nullcontext():
            assert len(study.label(tmp_path / "b.csv").new) == 2
    assert study.status()["classes"] == {"0.0": 2, "1.0": 2}
    study.check_out(tmp_path / "b.csv")


def test_a_file_may_call_its_ids_as_the_pool_does(study, tmp_path):
    assert study.label(write(tmp_path / "l.csv", f"key,label\n{A},cat\n")).new == [A]
    study.check_out(tmp_path / "l.csv")


def test_ids_that_the_study_lacks_are_not_read_as_positions(tmp_path):
    pool = small_pool().assign(user=range(1, ROWS + 1))
    pool.loc[9, "a"] = None
    with pytest.warns(DalWarning, match="left out 1"):
        study = Study.create(tmp_path / "s", pool, features="a", invalid="skip")
    labels = pd.DataFrame({"user": [1], "row": [0], "label": "cat"})
    with pytest.raises(DalError, match="'user' would be read as positions"):
        study.label(labels, id_column="user")
    assert study.label(labels, id_column="row").new == [0]
    assert study.label(labels, id_column="user", exact_ids=True).new == [1]
