"""The arguments and the pool of the commands that need no study: project, segment and track."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dal.cli.options import (
    CLUSTER,
    POOL,
    add_cluster,
    add_invalid,
    add_kept,
    add_pool,
    keywords,
    whole,
)
from dal.cli.screen import say_features

if TYPE_CHECKING:
    from dal.formats import Pool
    from dal.pipeline import Pipeline


def add_pool_and_outputs(parser: ArgumentParser, picture: str) -> None:
    add_pool(parser)
    add = parser.add_argument
    add_kept(parser, "columns to copy to the table")
    add_invalid(parser)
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
        say_features(pool.columns)
        yield pipeline, pool
