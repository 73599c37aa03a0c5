"""What the commands share that turn a pool into a table and a picture, with no study."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dal.cli.options import CLUSTER, POOL, add_cluster, add_pool, keywords, names, whole
from dal.cli.plots import check_plot
from dal.cli.screen import say
from dal.errors import DalError, listed

if TYPE_CHECKING:
    import pandas as pd

    from dal.formats import Pool
    from dal.formats.writing import Parts
    from dal.pipeline import Pipeline

_RESULT = re.compile(r"component_\d+|segment")


def add_pool_and_outputs(parser: ArgumentParser, picture: str) -> None:
    add_pool(parser)
    add = parser.add_argument
    add("--keep", metavar="C,...", type=names, help="columns to copy to the table")
    add("--metadata", metavar="FILE", help="a table of such columns, matched by id")
    add("--invalid", choices=["error", "skip"], help="skip leaves bad rows out (default: error)")
    add("--out", metavar="FILE", required=True, help="the table: .csv, .xlsx, .parquet or .jsonl")
    add("--plot", metavar="FILE", help=f"draw {picture}: .png, .svg or .pdf")
    add_cluster(parser)


def add_kernel(parser: ArgumentParser, kernels: str, default: str | None) -> None:
    add = parser.add_argument_group("the kernel, with scikit-learn's formulas").add_argument
    add("--kernel", metavar="NAME", default=default, help=kernels)
    add("--gamma", type=float, metavar="X", help="for the features as given (default: from them)")
    add("--degree", type=whole(1), default=3, metavar="N", help="of poly (default: 3)")
    add("--coef0", type=float, default=1.0, metavar="X", help="of poly (default: 1)")
    add("--n-landmarks", type=whole(1), metavar="N", help="default: 1000, or all rows up to 2048")
    add("--seed", dest="random_state", type=whole(0), default=0, metavar="S", help="default: 0")


def check_outputs(options: Namespace, *other_inputs: str | None) -> None:
    """Before the work. An output replaces a file, but never an input, nor one with labels."""
    from dal.formats import check_writable
    from dal.formats.paths import check_not_an_input, has_content

    inputs = options.pool, options.metadata, *other_inputs
    check_not_an_input(options.out, inputs)
    check_writable(options.out)
    if options.plot is not None:
        check_not_an_input(options.plot, inputs, "--plot")
        check_plot(options.plot)
    if has_content(options.out):
        _check_no_labels(options.out, getattr(options, "label_column", None) or "label")


def check_no_annotations(
    options: Namespace, pool: "Pool", saved: dict[tuple[str, str], float]
) -> None:
    """`--out` must hold no annotations but those in `saved`, which go by id and output."""
    from dal.formats.annotations import AnnotationTable
    from dal.formats.paths import has_content

    if not has_content(out := options.out):
        return
    copied = [*pool.kept, *(f"meta_{name}" for name in pool.kept)]
    try:
        table = AnnotationTable.read(out, options.id_column)
        ours = [*copied, *filter(_RESULT.fullmatch, table.candidates)]
        lost = next(table.lacking_from(saved, ours), None) if table.id_columns else None
    except DalError as error:
        raise DalError(f"{out} may hold annotations ({error}); choose another --out") from None
    if lost:
        raise DalError(
            f"{out} holds annotations that would be lost, such as {lost[1]!r} of the id "
            f"{lost[0]!r}; choose another --out"
        )


@contextmanager
def opened(options: Namespace, **reading: str | None) -> Iterator[tuple["Pipeline", "Pool"]]:
    """The pool, on the cluster if there is one. `reading` has more keywords for `open_pool`."""
    from dal.formats.workbooks import check_fits
    from dal.pipeline.functions import open_pipeline

    chosen = keywords(options, *POOL, "keep", "metadata", "invalid", *CLUSTER) | reading
    given: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
    with open_pipeline(options.pool, **given) as (pipeline, pool):
        if options.out.lower().endswith(".xlsx"):
            check_fits(pool.rows.n_rows)
        if pool.columns:
            say(f"Features come from: {listed(pool.columns, shown=20)}.")
        yield pipeline, pool


def write_rows(results: "Parts", pool: "Pool", out: str) -> None:
    """`results` has a row for each of the pool's. The ids go first, and the kept columns last."""
    from dal.formats.classes import Menu
    from dal.formats.writing import write_parts

    def parts() -> Iterator["pd.DataFrame"]:
        start = 0
        for part in results():
            yield _with_ids_and_kept(part, pool, slice(start, start + len(part)))
            start += len(part)

    write_parts(parts, out, Menu())


def _with_ids_and_kept(table: "pd.DataFrame", pool: "Pool", rows: slice) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from dal.formats.columns import matching
    from dal.formats.metadata import shown_names

    ids = np.arange(rows.start, rows.stop) if pool.ids is None else pool.ids[rows].to_pandas()
    parts, taken = [pd.DataFrame({"id": ids}), table.reset_index(drop=True)], list(table.columns)
    for name, column in zip(shown_names(list(pool.kept)), pool.kept.values(), strict=True):
        while matching(name, taken):
            name = f"meta_{name}"
        taken.append(name)
        parts.append(pa.table({name: column[rows]}).to_pandas(integer_object_nulls=True))
    return pd.concat(parts, axis=1)


def _check_no_labels(out: str, label_column: str) -> None:
    from dal.formats import read_table
    from dal.formats.columns import matching

    wanted = ["label", label_column]
    try:
        table = read_table(out, keys=["id", *wanted])
    except DalError as error:
        raise DalError(f"{out} may hold labels ({error}); choose another --out") from None
    for column in (found for name in wanted for found in matching(name, list(table.columns))):
        if (table[column].dropna().astype("str") != "").any():
            raise DalError(f"{out} holds labels in its column {column!r}; choose another --out")
