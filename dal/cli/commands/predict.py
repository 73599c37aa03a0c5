"""dal predict"""

from argparse import Namespace
from typing import Any

from dal.cli.options import CLUSTER, MODELS, add_cluster, add_command, keywords, open_study
from dal.cli.screen import counted, say
from dal.cli.standing import say_standing


def register(commands: Any) -> None:
    parser = add_command(commands, "predict", predict, "predict the label of every row")
    parser.add_argument("--out", metavar="FILE", required=True, help="where to write them")
    parser.add_argument("--model", metavar="NAME", default="auto", help=MODELS)
    parser.add_argument(
        "--open-set", metavar="NAME", default="auto", help="how to tell novel rows (default: auto)"
    )
    parser.add_argument(
        "--false-alarm-rate",
        metavar="R",
        type=float,
        default=0.01,
        help="the share of known classes' rows that may be marked novel (default: 0.01)",
    )
    add_cluster(parser)


def predict(options: Namespace) -> None:
    """Write a prediction for every row, and mark the rows that are unlike the labelled ones."""
    study = open_study(options)
    done = study.write_predictions(
        **keywords(options, "model", "open_set", "false_alarm_rate", "out", *CLUSTER)
    )
    novel = f"{done['novel']:,} marked novel"
    say(f"Wrote predictions for {counted(done['rows'], 'row')} to {options.out}, with {novel}.")
    say_standing(options.study, study.status())
