"""dal report"""

from argparse import Namespace
from typing import Any

from dal.cli.options import CLUSTER, PREDICTION, add_cluster, add_command, add_prediction, keywords
from dal.cli.screen import say


def register(commands: Any) -> None:
    parser = add_command(commands, "report", report, "write a page that shows how a study stands")
    parser.add_argument("--out", metavar="FILE", required=True, help="an .html file")
    add_prediction(parser)
    add_cluster(parser)


def report(options: Namespace) -> None:
    """Write one HTML page: a map of the pool, the audits, the labels, suspects and times."""
    from dal.report import write_report

    write_report(options.study, options.out, **keywords(options, *PREDICTION, *CLUSTER))
    say(f"Wrote the report to {options.out}.")
