"""dal report"""

from argparse import Namespace
from typing import Any

from dal.cli.options import CLUSTER, MODELS, add_cluster, add_command, keywords
from dal.cli.screen import say


def register(commands: Any) -> None:
    parser = add_command(commands, "report", report, "write a page that shows how a study stands")
    parser.add_argument("--out", metavar="FILE", required=True, help="an .html file")
    add = parser.add_argument_group("the predictions shown, as in dal predict").add_argument
    add("--model", metavar="NAME", default="auto", help=MODELS)
    add("--open-set", metavar="NAME", default="auto", help="default: auto")
    add("--false-alarm-rate", metavar="R", type=float, default=0.01, help="default: 0.01")
    add_cluster(parser)


def report(options: Namespace) -> None:
    """Write one HTML page: a map of the pool, the audits, the labels, suspects and times."""
    from dal.report import write_report

    given = keywords(options, "out", "model", "open_set", "false_alarm_rate", *CLUSTER)
    write_report(options.study, **given)
    say(f"Wrote the report to {options.out}.")
