"""dal predict"""

from argparse import Namespace
from typing import Any

from dal.cli.options import (
    CLUSTER,
    PREDICTION,
    add_cluster,
    add_command,
    add_prediction,
    keywords,
    open_study,
)
from dal.cli.screen import counted, say
from dal.cli.standing import say_standing


def register(commands: Any) -> None:
    parser = add_command(commands, "predict", predict, "predict the label of every row")
    parser.add_argument("--out", metavar="FILE", required=True, help="where to write them")
    add_prediction(parser)
    add_cluster(parser)


def predict(options: Namespace) -> None:
    """Write a prediction for every row, and mark the rows that are unlike the labelled ones."""
    study = open_study(options)
    done = study.write_predictions(options.out, **keywords(options, *PREDICTION, *CLUSTER))
    novel = f"{done['novel']:,} marked novel"
    say(f"Wrote predictions for {counted(done['rows'], 'row')} to {options.out}, with {novel}.")
    say_standing(options.study, study.status())
