"""dal select and dal batch"""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dal.cli.options import CLUSTER, add_cluster, add_command, keywords, open_study, whole
from dal.cli.screen import counted, one_line, say, say_next

if TYPE_CHECKING:
    import pandas as pd

    from dal.study import Study

STEERING = ("candidates", "targets", "probabilities")
ROWS_SHOWN = 20


def register(commands: Any) -> None:
    parser = add_command(commands, "select", select, "choose the next rows to label")
    add = parser.add_argument
    add("-n", type=whole(1), required=True, help="how many rows")
    add("--strategy", metavar="NAME", default="auto", help="how to choose (default: auto)")
    add("--seed", type=whole(0), default=0, metavar="S", dest="random_state", help="default: 0")
    add("--out", metavar="FILE", help="the batch (default: STUDY-batch-001.csv and so on)")
    add("--dry-run", action="store_true", help="record nothing: no row becomes pending")
    add("--candidates", metavar="FILE", help="ids of the only rows that may be chosen")
    add("--targets", metavar="FILE", help="ids of the rows to be accurate on")
    add("--probabilities", metavar="FILE", help="your model's: an id and a column for each class")
    add("--open-set", metavar="NAME", help="explore among the rows that this method marks novel")
    add_cluster(parser)

    parser = add_command(commands, "batch", batch, "write an earlier batch again")
    parser.add_argument("--round", type=whole(1), metavar="K", help="default: the latest")
    parser.add_argument("--out", metavar="FILE", required=True, help="where to write it")


def select(options: Namespace) -> None:
    """Write a batch to label. Its rows stay pending until they are labelled or released."""
    from dal.study.rounds import recorded_anyway

    study, out = open_study(options), options.out
    if out is None and not options.dry_run:
        likely = _numbered(study, study.status()["rounds"] + 1)
        study.check_out(likely, *keywords(options, *STEERING).values())
    chosen = keywords(
        options, "strategy", "random_state", "open_set", "out", "dry_run", *STEERING, *CLUSTER
    )
    table = study.select(options.n, **chosen)
    if table.empty:
        say("No row is left to select, so no round was recorded.")
        say_next("see where things stand", "status", options.study)
    elif options.dry_run:
        _say_dry_run(table, out)
    else:
        number = table.attrs["round"]
        if out is None:
            out = _numbered(study, number)
            with recorded_anyway(number):
                study.batch(number, out=out)
        _say_written(table, options.study, out)


def batch(options: Namespace) -> None:
    """Write the batch of an earlier round as it was issued. The study does not change."""
    table = open_study(options).batch(options.round, out=options.out)
    _say_written(table, options.study, options.out)


def _numbered(study: "Study", number: int) -> str:
    return f"{Path(study.path).resolve().name}-batch-{number:03d}.csv"


def _say_written(table: "pd.DataFrame", study: str, out: str) -> None:
    say(f"Wrote the {counted(len(table), 'row')} of round {table.attrs['round']} to {out}.")
    say_next("fill in its label column and run", "label", study, out)


def _say_dry_run(table: "pd.DataFrame", out: str | None) -> None:
    if out is None:
        shown = table.drop(columns="label").head(ROWS_SHOWN)
        texts = {name: shown[name].fillna("").map(one_line) for name in ("id", "predicted")}
        print(shown.assign(**texts).to_string(index=False, na_rep="", float_format="{:.3g}".format))
    where = f"they are in {out}" if out else "--out writes them all"
    say(f"A dry run chose {counted(len(table), 'row')} and recorded nothing; {where}.")
    say("Next, to make them pending, run this again without --dry-run.")
