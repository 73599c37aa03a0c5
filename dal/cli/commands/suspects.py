"""dal suspects"""

from argparse import Namespace
from pathlib import Path
from typing import Any

from dal.cli.options import CLUSTER, add_cluster, add_command, keywords, open_study, whole
from dal.cli.screen import counted, say, say_next


def register(commands: Any) -> None:
    parser = add_command(commands, "suspects", suspects, "list the labels most likely to be wrong")
    parser.add_argument("-n", type=whole(1), default=100, help="how many (default: 100)")
    parser.add_argument("--out", metavar="FILE", help="default: STUDY-suspects.csv")
    add_cluster(parser)


def suspects(options: Namespace) -> None:
    """Write the labels that the rest of the data contradicts most, as a batch to label again."""
    study = open_study(options)
    out = options.out or f"{Path(study.path).resolve().name}-suspects.csv"
    table = study.suspects(options.n, out=out, **keywords(options, *CLUSTER))
    say(f"Wrote the {counted(len(table), 'most suspect label')} to {out}.")
    say_next("fill in the label column where you check one, and run", "label", options.study, out)
