"""Inputs that a parser takes without complaint, and gets wrong."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from dal.errors import DalError, DalWarning
from dal.formats import open_pool, read_classes, read_labels

POOL = pd.DataFrame({"id": ["a", "b"], "x": [1.5, 2.5]})


@pytest.fixture
def file(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def kept(source, **options):
    with open_pool(source, **options) as pool:
        return {name: column.to_pylist() for name, column in pool.kept.items()}


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("later", ["plain", '"7 inch', '"quoted"', 'a 7" nail'])
def test_a_stray_quote_swallows_no_rows(file, separator, later):
    text = f'id,label,note\na,cat,"5 inch\nb,dog,x\nc,cat,{later}\nd,dog,y\n'
    path = file(text.replace(",", separator))
    for read in (read_labels, lambda path: kept(path, text="note", invalid="skip")):
        with pytest.raises(DalError, match="does not close with its cell, at '\"5 inch'"):
            read(path)


def test_quotes_that_lose_no_row_pass(file):
    path = file('id\tnote\na\t"Hi" he said\nb\ta 7" nail\nc\t"two\nlines"\nd\tend', "raw.tsv")
    assert kept(path, text="note")["note"] == ["Hi he said", 'a 7" nail', "two\nlines", "end"]
    padded = file('id, label\na, "big,"\nb, "two\nlines" \n')
    assert read_labels(padded)["id"].tolist() == ["a", "b"]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_whatever_a_csv_writer_quotes_passes_from_chunk_to_chunk(file, quoting, monkeypatch):
    monkeypatch.setattr("dal.formats.quotes._CHUNK_CHARACTERS", 64)
    rng, written = np.random.default_rng(0), io.StringIO()
    notes = ["".join(rng.choice([*'"",\n x'], rng.integers(12))) for _ in range(1500)]
    csv.writer(written, quoting=quoting).writerows([("id", "note"), *enumerate(notes)])
    assert kept(file(written.getvalue()), text="note")["note"] == notes


def test_a_class_keeps_a_quote_of_its_own(file):
    path = file('27"\nsay "hi"\n"big, ""bad"" dog"\n', "classes.txt")
    assert read_classes(path) == ['27"', 'say "hi"', 'big, "bad" dog']


def test_ids_in_an_index_count():
    by_position = pd.DataFrame({"note": ["second", "first"]}, pd.Index([1, 0], name="id"))
    for pool, metadata in ((np.eye(2), by_position), (POOL, by_position.rename({0: "a", 1: "b"}))):
        assert kept(pool, metadata=metadata)["note"] == ["first", "second"]
    with open_pool(POOL.assign(day=[3, 4]).set_index(["day", "id"])) as pool:
        assert (pool.ids.to_pylist(), pool.columns) == (["a", "b"], ["x"])


def test_metadata_with_two_columns_of_ids_is_refused(file):
    with pytest.raises(DalError, match="2 columns called 'id'"):
        kept(POOL, metadata=file("id,id,note\na,b,u\nb,a,v\n"))


def test_missing_vectors_do_not_set_the_length():
    table = pd.DataFrame({"id": [*"abc"], "vector": [None, None, [1.0, 2.0]]})
    with pytest.raises(DalError, match="have 2 values, but 0 in the row with id 'a'"):
        kept(table)
    with pytest.warns(DalWarning, match="left out 2"):
        assert kept(table, keep="id", invalid="skip") == {"id": ["c"]}


def test_kept_periods_and_durations_are_legible():
    table = POOL.assign(
        month=pd.PeriodIndex(["2020-05", None], freq="M"), took=pd.to_timedelta(["90s", None])
    )
    expected = {"month": ["2020-05", None], "took": ["0 days 00:01:30", None]}
    assert kept(table, keep=["month", "took"]) == expected


def test_texts_that_go_unused_beside_a_few_numbers_are_noted(file):
    path = file("priority,kind,body\n1.5,bug,it will not start today\n2.5,ask,where is my parcel\n")
    with pytest.warns(DalWarning, match="the texts in 'body' of .* are not used; --text"):
        kept(path)
    assert list(kept(path, keep="body")) == ["body"]
