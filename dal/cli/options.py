"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dal.study import Study

CLUSTER = ("scheduler", "scheduler_file", "workers", "memory_limit")
PREDICTION = ("model", "open_set", "false_alarm_rate")
POOL = ("id_column", "features", "text", "encoder", "metric", "scale")
# Spelled out, as importing the models would slow every --help.
MODELS = (
    "auto (the default), harmonic, poisson, laprls, lapsvm, rls, svm, logistic or kernel-mean; "
    "for regression, auto or rls"
)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


# An option that lists columns. Given twice, it has both lists.
COLUMNS: dict[str, Any] = {"metavar": "C,...", "type": names, "action": "extend"}


def add_command(
    commands: Any, name: str, run: Callable[[Namespace], None], summary: str, study: bool = True
) -> ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=run.__doc__)
    parser.set_defaults(run=run)
    if study:
        parser.add_argument("study", metavar="STUDY", help="the study's folder or s3:// URL")
    return parser


def add_pool(parser: ArgumentParser) -> None:
    add = parser.add_argument
    kinds = "a table (CSV, .xlsx, Parquet, .jsonl), .npy, .npz or zarr"
    add("pool", metavar="POOL", type=pool_path, help=kinds)
    add("--id-column", metavar="C", help="the column of ids; without one, ids are positions")
    add("--features", **COLUMNS, help="the columns that are features")
    add("--text", metavar="C", help="the column of texts to make the features from")
    add("--encoder", metavar="NAME", help="embed the texts by this ONNX model, and not by TF-IDF")
    add("--metric", choices=["euclidean", "cosine"], default="euclidean", help="how rows compare")
    add(
        "--scale",
        choices=["auto", "none", "standard"],
        default="auto",
        help="auto standardises columns that are plainly in different units",
    )


def add_kept(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("--keep", **COLUMNS, help=meaning)
    parser.add_argument("--metadata", metavar="FILE", help="a table of such columns, matched by id")


def add_invalid(parser: ArgumentParser, default: str | None = "error") -> None:
    meaning = f"skip leaves bad rows out (default: {default or 'as at init'})"
    parser.add_argument("--invalid", choices=["error", "skip"], default=default, help=meaning)


def add_task(parser: ArgumentParser) -> None:
    meaning = "whether a label is a class (the default) or a number"
    parser.add_argument("--task", choices=["classify", "regress"], default="classify", help=meaning)


def add_prediction(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("how to predict").add_argument
    add("--model", metavar="NAME", default="auto", help=MODELS)
    add("--open-set", metavar="NAME", default="auto", help="how to tell novel rows (default: auto)")
    share = "the share of known classes' rows that may be marked novel (default: 0.01)"
    add("--false-alarm-rate", metavar="R", type=float, default=0.01, help=share)


def add_cluster(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("where to compute (by default on threads, with no port open)")
    add = group.add_argument
    add("--workers", type=whole(1), metavar="N", help="start N local worker processes")
    add("--memory-limit", metavar="SIZE", help="for each local worker, such as 4GB")
    add("--scheduler", metavar="ADDRESS", help="use a running Dask cluster")
    add("--scheduler-file", metavar="FILE", help="the same, by the file that its scheduler wrote")


def keywords(options: Namespace, *wanted: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in wanted}


def pool_path(text: str) -> str:
    from dal.store.manifests import COPIES

    if (Path(text).expanduser() / COPIES).is_dir():
        raise ArgumentTypeError(f"{text} is a study, and not a file or folder of rows")
    return text


def whole(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"expected a whole number from {least}, not {text!r}")
        return int(text)

    return parse


def open_study(options: Namespace) -> "Study":
    from dal.study import Study

    return Study.open(options.study)
