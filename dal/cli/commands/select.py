"""dal select and dal batch"""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dal.cli.options import CLUSTER, add_cluster, add_command, keywords, open_study, whole
from dal.cli.screen import counted, note, one_line, say, say_next
from dal.errors import DalError

if TYPE_CHECKING:
    import pandas as pd

    from dal.study import Study

STEERING = ("candidates", "targets", "probabilities")
REQUEST = ("strategy", "random_state", "open_set", "audit", "out", "format", "dry_run")
FORMATS = ["label-studio"]
ROWS_SHOWN, CELL_WIDTH = 20, 60


def register(commands: Any) -> None:
    parser = add_command(commands, "select", select, "choose the next rows to label")
    add = parser.add_argument
    add("-n", type=whole(1), required=True, help="how many rows")
    add("--strategy", metavar="NAME", default="auto", help="how to choose (default: auto)")
    add("--seed", type=whole(0), default=0, metavar="S", dest="random_state", help="default: 0")
    add("--out", metavar="FILE", help="the batch (default: STUDY-batch-001.csv and so on)")
    add("--format", choices=FORMATS, help="write tasks for Label Studio, and their configuration")
    add("--audit", metavar="SHARE", type=float, default=0, help="draw this share at random")
    add("--dry-run", action="store_true", help="record nothing: no row becomes pending")
    add("--candidates", metavar="FILE", help="ids of the only rows that may be chosen")
    add("--targets", metavar="FILE", help="ids of the rows to be accurate on")
    add("--probabilities", metavar="FILE", help="your model's: an id and a column for each class")
    add("--open-set", metavar="NAME", help="explore among the rows that this method marks novel")
    add_cluster(parser)

    parser = add_command(commands, "batch", batch, "write an earlier batch again")
    parser.add_argument("--round", type=whole(1), metavar="K", help="default: the latest")
    parser.add_argument("--out", metavar="FILE", required=True, help="where to write it")
    parser.add_argument("--format", choices=FORMATS, help="write tasks for Label Studio")


def select(options: Namespace) -> None:
    """Write a batch to label. Its rows stay pending until they are labelled or released."""
    from dal.study.rounds import recorded_anyway

    _check_json(options)
    study, out = open_study(options), options.out
    if out is None and not options.dry_run:
        likely = _numbered(study, study.status()["rounds"] + 1, options.format)
        study.check_out(likely, *keywords(options, *STEERING).values(), format=options.format)
    table = study.select(options.n, **keywords(options, *REQUEST, *STEERING, *CLUSTER))
    if table.empty:
        say("No row is left to select, so no round was recorded.")
        say_next("see where things stand", "status", options.study)
    elif options.dry_run:
        _say_dry_run(table, out)
    else:
        number = table.attrs["round"]
        if out is None:
            out = _numbered(study, number, options.format)
            with recorded_anyway(number):
                study.batch(number, out=out, format=options.format)
        if earlier := _pending_before(study, number):
            rows = counted(earlier, "pending row")
            say(f"Earlier batches still have {rows}; see dal batch and dal release.")
        _say_written(table, options, out)


def batch(options: Namespace) -> None:
    """Write the batch of an earlier round as it was issued. The study does not change."""
    _check_json(options)
    table = open_study(options).batch(options.round, out=options.out, format=options.format)
    _say_written(table, options, options.out)


def _check_json(options: Namespace) -> None:
    if options.format is None and str(options.out).lower().endswith(".json"):
        raise DalError(
            f"cannot write {options.out}: .json needs --format label-studio, "
            "and JSON Lines end in .jsonl"
        )


def _pending_before(study: "Study", number: int) -> int:
    history = study.workspace.snapshot().history
    return len(history.pending) - len(history.pending_of(number))


def _numbered(study: "Study", number: int, format: str | None) -> str:
    return f"{Path(study.path).resolve().name}-batch-{number:03d}.{'json' if format else 'csv'}"


def _say_written(table: "pd.DataFrame", options: Namespace, out: str) -> None:
    from dal.formats.studio_tasks import config_path

    say(f"Wrote the {counted(len(table), 'row')} of round {table.attrs['round']} to {out}.")
    if options.format:
        if table.columns[-1] == "reason":
            note("the tasks show only their ids; --keep and --metadata of dal init add the items")
        say(f"In Label Studio, paste {config_path(out)} as the labelling interface.")
        say_next(
            f"import {out} there, export the annotations and run", "label", options.study, "FILE"
        )
    else:
        say_next("fill in its label column and run", "label", options.study, out)


def _say_dry_run(table: "pd.DataFrame", out: str | None) -> None:
    if out is None:
        shown = table.drop(columns="label").head(ROWS_SHOWN)
        words = shown.select_dtypes(exclude="floating").astype(object).fillna("")
        texts = {name: column.map(one_line).str[:CELL_WIDTH] for name, column in words.items()}
        texts["id"] = shown["id"].map(one_line)
        if "std" in shown:
            texts["predicted"] = shown["predicted"].map("{:.7g}".format, na_action="ignore")
        print(shown.assign(**texts).to_string(index=False, na_rep="", float_format="{:.3g}".format))
    where = f"they are in {out}" if out else "--out writes them all"
    say(f"A dry run chose {counted(len(table), 'row')} and recorded nothing; {where}.")
    say("Next, to make them pending, run this again without --dry-run.")
