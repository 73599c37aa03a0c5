"""dal export"""

from argparse import Namespace
from typing import Any

from dal.cli.options import add_command, keywords, open_study
from dal.cli.screen import counted, say, say_next


def register(commands: Any) -> None:
    parser = add_command(commands, "export", export, "write the labels, or their history")
    parser.add_argument("--out", metavar="FILE", required=True, help="where to write them")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--history", action="store_true", help="every answer ever given, skipped or withdrawn")
    add("--disagreements", action="store_true", help="the rows on which annotators differ")
    add("--left-out", action="store_true", help="the rows that --invalid skip left out")


def export(options: Namespace) -> None:
    """Write the current labels: people's answers only, and no guess."""
    chosen = keywords(options, "out", "history", "disagreements", "left_out")
    table = open_study(options).export(**chosen)
    say(f"Wrote {counted(len(table), 'row')} to {options.out}.")
    if options.disagreements and len(table):
        purpose = "to settle a row, fill in its label and run"
        say_next(purpose, "label", options.study, options.out, "--restore")
