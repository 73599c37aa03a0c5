"""People's answers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import repeat
from math import nan
from typing import Any, NamedTuple

import pandas as pd

from dal.errors import DalError, listed
from dal.formats.cells import is_empty, spelled_if_nan
from dal.formats.classes import spelling, to_python
from dal.formats.columns import find_column, matching
from dal.formats.numeric_labels import Number, as_numbers
from dal.formats.paths import is_path, reading
from dal.formats.studio_exports import NEW_LABEL, TASK_ID, annotations, is_export
from dal.formats.tables import read_table


class Answer(NamedTuple):
    id: Any
    # None stands for "cannot tell".
    label: Any
    annotator: str | None = None
    annotation: str | None = None


@dataclass(frozen=True)
class Answers:
    source: object
    given: list[Answer]
    # The ids of the rows that were left empty.
    unanswered: list[Any]
    # Whether the ids stood in cells that a spreadsheet may have read as numbers.
    untyped: bool
    separator: str = ""


def read_answers(
    source: Any,
    *,
    id_column: str = "id",
    label_column: str = "label",
    pool_ids: str | None = None,
    numeric: bool = False,
) -> Answers:
    """From a mapping, a table or a Label Studio export. `pool_ids` names the pool's id column.

    If `numeric`, each label becomes a finite number, or is refused.
    """
    if id_column == label_column:
        raise DalError(f"the column {id_column!r} cannot hold both the ids and the labels")
    name = source if is_path(source) else "the table of labels"
    if is_path(source):
        keys = (id_column, label_column, TASK_ID, NEW_LABEL, "annotator", pool_ids or id_column)
        source = read_table(source, keys=keys, numbers=label_column if numeric else None)
    if isinstance(source, pd.DataFrame):
        answers = _in_table(source, id_column, label_column, pool_ids, name)
    elif isinstance(source, pd.Series):
        answers = Answers(
            name, *_sorted_out(map(Answer, source.index, _cells(source)), name), False
        )
    elif isinstance(source, Mapping):
        # pandas has no other way to leave a cell empty, but here NaN is a failed computation.
        labels = map(spelled_if_nan, source.values()) if numeric else source.values()
        answers = Answers(name, *_sorted_out(map(Answer, source, labels), name), False)
    else:
        raise DalError(
            "labels must be a mapping from id to label, a Series, a DataFrame or a file's path, "
            f"not {type(source).__name__}"
        )
    return _with_numbers(answers) if numeric else answers


def _in_table(
    table: pd.DataFrame, id_column: str, label_column: str, pool_ids: str | None, name: object
) -> Answers:
    if id_column in ("id", TASK_ID) and is_export(table):
        with reading(name):
            given = [Answer(*made) for made in annotations(table, label_column, name)]
        id_column, unanswered = TASK_ID, column_of(table, TASK_ID, name)
    else:
        id_column = id_heading(table, id_column, pool_ids)
        rows = map(Answer, *_columns(table, id_column, label_column, name))
        given, unanswered = _sorted_out(rows, name)
    untyped = bool(matching(id_column, list(table.attrs.get("untyped", ()))))
    return Answers(name, given, unanswered, untyped, table.attrs.get("separator", ""))


def _with_numbers(answers: Answers) -> Answers:
    named = [answer for answer in answers.given if answer.label is not None]
    labels, source = [answer.label for answer in named], answers.source
    numbers = iter(
        as_numbers(labels, answers.separator, source, lambda i: f"the id {named[i].id!r}")
    )
    given = [a if a.label is None else a._replace(label=next(numbers)) for a in answers.given]
    return replace(answers, given=given)


def read_labels(
    source: Any, *, id_column: str = "id", label_column: str = "label", numeric: bool = False
) -> pd.DataFrame:
    """The columns `id` and `label`, with one row for each id that has a label."""
    answers = read_answers(source, id_column=id_column, label_column=label_column, numeric=numeric)
    given, name = answers.given, answers.source
    unsigned = (Answer(answer.id, answer.label) for answer in given if answer.label is not None)
    rows = [answer[:2] for answer in one_each(unsigned, name, list)]
    return pd.DataFrame(rows, columns=["id", "label"], dtype=object)


def one_each(
    given: Iterable[Answer], name: object, ids_of: Callable[[Iterable[Any]], list[Any]]
) -> list[Answer]:
    """One answer for each id and annotator. Two different ones are refused."""
    answers: dict[tuple[str, str | None], Answer] = {}
    clashes: dict[Any, str] = {}
    for answer in given:
        earlier = answers.setdefault((str(answer.id), answer.annotator), answer)
        if earlier is not answer and not _alike(earlier.label, answer.label):
            clashes.setdefault(answer.id, f"{earlier.label!r} and {answer.label!r}")
    if clashes:
        raise DalError(
            f"{name} has different labels for the id{'s' * (len(clashes) > 1)} "
            f"{listed(ids_of(clashes))} ({next(iter(clashes.values()))}); "
            "keep one, or say whose each is in a column called annotator"
        )
    return list(answers.values())


def _alike(one: Any, other: Any) -> bool:
    return spelling(one) == spelling(other) or (isinstance(one, Number) and one == other)


def id_heading(table: pd.DataFrame, id_column: str, pool_ids: str | None) -> str:
    """A table without a column `id` may call its ids as the pool does."""
    names = [str(name) for name in (*table.columns, table.index.name)]
    stands_in = id_column == "id" and not matching("id", names)
    return pool_ids if pool_ids and stands_in and matching(pool_ids, names) else id_column


def column_of(table: pd.DataFrame, column: str, name: object) -> list[Any]:
    if table.index.name == column and column not in table:
        return table.index.tolist()
    names = [str(other) for other in table.columns]
    return _cells(table.iloc[:, names.index(find_column(str(column), names, name))])


def _cells(column: pd.Series) -> list[Any]:
    """A float32 0.1 stays 0.1."""
    is_short = getattr(column.dtype, "numpy_dtype", column.dtype) == "float32"
    if is_short:
        return list(map(to_python, column.to_numpy("float32", na_value=nan)))
    return column.tolist()


def _columns(table: pd.DataFrame, id_column: str, label_column: str, name: object) -> list[Any]:
    columns = [column_of(table, column, name) for column in (id_column, label_column)]
    if not matching("annotator", [str(other) for other in table.columns]):
        return [*columns, repeat(None)]
    signed = column_of(table, "annotator", name)
    return [*columns, [None if is_empty(who) else spelling(who) for who in signed]]


def _sorted_out(rows: Iterable[Answer], name: object) -> tuple[list[Answer], list[Any]]:
    """The answers, and the ids that have none."""
    given, unanswered = [], []
    for key, label, annotator, _ in rows:
        if is_empty(label):
            unanswered.append(key)
        elif is_empty(key):
            raise DalError(f"{name} has the label {label!r} in a row without an id")
        else:
            given.append(Answer(to_python(key), to_python(label), annotator))
    return given, [key for key in unanswered if not is_empty(key)]
