import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dal.errors import DalError, DalWarning
from dal.formats import harmonise, locate, read_classes, read_ids, read_labels, read_table

CLEAN = "id,label,predicted\n007,NA,x\n7,-1,x\n8,,x\n9007199254740993,1.0,x\nb,猫,x\n"
ANSWERS = {"007": "NA", "7": "-1", "9007199254740993": "1.0", "b": "猫"}


@pytest.fixture
def csv(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "t.csv"

    return save


def answers(source, **options):
    table = read_labels(source, **options)
    assert list(table.dtypes) == [object, object]
    return dict(zip(table["id"], table["label"], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("id,label", "ID ,Label"),
        CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("x\n", "x,\n"),
        CLEAN.replace("8,,x", "8"),
        CLEAN.replace("\n", ",\n").replace("猫,x,", "猫,x,a note"),
        "Round 3,,\nBy,me,\n\n" + CLEAN,
        CLEAN + "b,猫,y\n",
    ],
)
def test_labels_as_people_save_them(csv, text):
    assert answers(csv(text)) == ANSWERS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "7,dog,x\n", "'7'.*'-1' and 'dog'"),
        (CLEAN + ",dog,x\n", "without an id"),
        ("id,predicted\n1,cat\n", "no column 'label'"),
        ("id,label,label\n1,cat,dog\n", "2 columns"),
        ("id,label\n1,big, red\n2,cat\n", "more cells"),
        ('id,label\n1,"cat\n2,dog\n', "does not close"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "empty"),
    ],
)
def test_label_refusals(csv, text, cause):
    with pytest.raises(DalError, match=cause):
        read_labels(csv(text))


def test_guesses_are_read_only_when_asked(csv):
    assert answers(csv("id,label,predicted\n1,,cat\n")) == {}
    assert answers(csv("id,label,predicted\n1,,cat\n"), label_column="predicted") == {"1": "cat"}
    assert answers(csv("id,label\n")) == {}


def test_labels_from_python_and_parquet_keep_their_types(tmp_path):
    given = {np.int64(2**60 + 1): np.int8(-1), 2: None, 3: np.nan, 4: " ", 5: pd.NA}
    frame = pd.DataFrame({"id": [2**60 + 1, 2], "label": pd.array([-1, None])})
    frame.to_parquet(tmp_path / "t.parquet")
    indexed = frame.set_index("id")
    for source in (given, frame, indexed, indexed["label"], tmp_path / "t.parquet"):
        assert repr(answers(source)) == repr({2**60 + 1: -1})
    with pytest.raises(DalError, match="mapping"):
        read_labels(["cat", "dog"])


@pytest.mark.parametrize("text", ["007\r\n\r\nNA\r\n", "ID\n007\nNA", "n;id\n1;007\n2;NA\n"])
def test_files_of_ids(csv, text):
    assert read_ids(csv(text)).values == ["007", "NA"]


def test_an_id_may_be_the_word_id(csv):
    assert read_ids(csv("ego\nid\nsuperego\n")).values == ["ego", "id", "superego"]


@pytest.mark.parametrize(
    "text",
    ['cat\n"big, red"\n', "Pets\n\nClass\ncat\nbig, red", "n;label\n1;cat\n2;big, red\n3;cat"],
)
def test_files_of_classes(csv, text):
    assert read_classes(csv(text)) == ["cat", "big, red"]


def test_ids_from_python():
    assert repr(read_ids(np.array([3, 1])).values) == "[3, 1]"
    assert read_ids(pd.DataFrame({"id": ["a"]})).values == ["a"]


def test_decimal_commas_become_points_outside_ids_and_labels(csv):
    table = read_table(csv("id;label;cat\n1,5;2,5;0,25\n2,5;3,5;1\n"))
    assert table.to_numpy().tolist() == [["1,5", "2,5", "0.25"], ["2,5", "3,5", "1"]]


@pytest.mark.parametrize("kind", [pa.int64(), pa.string()])
def test_locate_agrees_with_a_dictionary(kind):
    rng = np.random.default_rng(0)
    ids, rows = 2**60 + rng.permutation(500), rng.integers(500, size=200)
    for asked in (ids[rows], ids[rows].astype(str)):
        np.testing.assert_array_equal(locate(asked, pa.array(ids).cast(kind), 500), rows)
    assert locate([], pa.array(ids).cast(kind), 500).tolist() == []


def test_locate_forgives_only_what_is_unambiguous():
    assert locate(["2", 0, 1.0, " 3"], None, 4).tolist() == [2, 0, 1, 3]
    assert locate(
        ["7", "007", "a ", "a", "b "], pa.array(["007", "7", "a", "a ", "b"]), 5
    ).tolist() == [1, 0, 3, 2, 4]


@pytest.mark.parametrize(
    ("ids", "known", "cause"),
    [
        (["7"], ["007"], "'007', so leading zeros were lost"),
        (["007"], [7], "no id '007'"),
        ([float(2**60)], [2**60], "rounded"),
        (["1E+18"], [10**18], "rounded"),
        (["A1"], ["a1"], "another case"),
        ([" a"], ["a", "a "], "no id ' a'"),
        (["(x", "猫 \0"], ["a"], "no ids"),
        ([-1], None, "positions 0 to 4"),
        ([5, True, 1.5], None, "'5', 'True', '1.5'"),
    ],
)
def test_unknown_ids_are_named(ids, known, cause):
    with pytest.raises(DalError, match=cause):
        locate(ids, known and pa.array(known), 5)


@pytest.mark.parametrize(
    ("labels", "known", "expected"),
    [
        (["cat", "-1", "NA", "007", "1.0", "猫"], [], ["cat", "-1", "NA", "007", "1.0", "猫"]),
        (["1", "1.0", 1.0, True], [1], [1, 1, 1, 1]),
        ([1, 1.0], ["1"], ["1", "1"]),
        (["TRUE", "False"], [True, False], [True, False]),
        ([np.int8(2), "2", np.float32(0.1), np.str_("a")], [], [2, 2, 0.1, "a"]),
        (["cat ", "cat", "cafe\u0301"], ["café"], ["cat", "cat", "café"]),
        (["a", "A"], ["A", "a"], ["a", "A"]),
    ],
)
def test_harmonise(labels, known, expected):
    assert repr(harmonise(labels, known)) == repr(expected)


@pytest.mark.parametrize(
    ("labels", "known", "cause"),
    [
        (["Cat", "cat", "cat "], [], "'cat' and 'Cat'"),
        (["cat."], ["cat"], "full stop"),
        (["7"], ["007"], "spreadsheet"),
        (["1.10"], ["1.1"], "spreadsheet"),
        ([["cat", "dog"]], [], "must be a text"),
        ([np.nan], [], "must be a text"),
        (range(10_001), [], "limit"),
    ],
)
def test_harmonise_refusals(labels, known, cause):
    with pytest.raises(DalError, match=cause):
        harmonise(labels, known)


def test_two_spellings_of_a_number_in_one_file_are_two_classes():
    with pytest.warns(DalWarning, match="two classes"):
        assert harmonise(["1.1", "1.10"]) == ["1.1", "1.10"]


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize(("given", "known"), [("2.0", "2"), ("-1", "-1.0"), ("TRUE", "True")])
def test_what_pandas_or_a_spreadsheet_respells_is_the_same_class(given, known, closed):
    with pytest.warns(DalWarning, match="another spelling"):
        assert harmonise([given], [known], closed) == [known]


def test_ids_as_numpy_saves_them(tmp_path):
    np.save(tmp_path / "ids.npy", [5, 0, 123456])
    np.savetxt(tmp_path / "ids.txt", [5, 0, 123456])
    for name in ("ids.npy", "ids.txt"):
        assert locate(read_ids(tmp_path / name).values, None, 10**6).tolist() == [5, 0, 123456]


def test_ids_that_pandas_wrote_as_its_index(tmp_path):
    labels = pd.Series(["a", "b"], pd.RangeIndex(3, 5, name="id"), name="label")
    labels.to_frame().to_parquet(tmp_path / "t.parquet")
    assert answers(tmp_path / "t.parquet") == {3: "a", 4: "b"}
    labels.rename_axis(None).to_csv(tmp_path / "t.csv")
    assert answers(tmp_path / "t.csv", id_column="Unnamed: 0") == {"3": "a", "4": "b"}
    with pytest.raises(DalError, match="both the ids and the labels"):
        answers(tmp_path / "t.parquet", label_column="id")
