"""dal append"""

from argparse import Namespace
from typing import Any

from dal.cli.options import (
    CLUSTER,
    add_cluster,
    add_command,
    add_invalid,
    keywords,
    open_study,
    pool_path,
)
from dal.cli.screen import counted, say, tallied
from dal.cli.standing import say_standing
from dal.errors import listed


def register(commands: Any) -> None:
    parser = add_command(commands, "append", append, "add new rows to a study")
    add = parser.add_argument
    add(
        "pool",
        metavar="POOL",
        type=pool_path,
        help="the new rows, with the same columns as the old",
    )
    add("--metadata", metavar="FILE", help="a table of their kept columns, matched by id")
    add_invalid(parser, None)
    add_cluster(parser)


def append(options: Namespace) -> None:
    """Add the rows that the study lacks, all of them or none. The next round extends the graph."""
    study = open_study(options)
    done = study.append(options.pool, **keywords(options, "metadata", "invalid", *CLUSTER))
    counts = {"already known": done.known, "left out": done.left_out, "labelled": done.labelled}
    say(f"Read {options.pool}: {counted(len(done.new), 'new row')}{tallied(counts)}.")
    if done.new:
        say(f"New ids: {listed(done.new)}.")
    say_standing(options.study, study.status())
