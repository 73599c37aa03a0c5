"""dal label"""

from argparse import Namespace
from typing import Any

from dal.cli.options import add_command, keywords, open_study
from dal.cli.screen import counted, say
from dal.cli.standing import say_standing
from dal.errors import listed


def register(commands: Any) -> None:
    add = add_command(commands, "label", label, "import labels from a file").add_argument
    add("file", metavar="FILE", help="a filled-in batch, or any table of ids and labels")
    add("--id-column", metavar="C", default="id", help="default: id")
    add("--label-column", metavar="C", default="label", help="default: label")
    add("--restore", action="store_true", help="also apply labels that were corrected or withdrawn")


def label(options: Namespace) -> None:
    """Record the labels in a file, all of them or none. A row with an empty cell is passed over."""
    study = open_study(options)
    done = study.label(options.file, **keywords(options, "id_column", "label_column", "restore"))
    counts = {
        "corrected": len(done.corrected),
        "already recorded": len(done.unchanged),
        "superseded": len(done.superseded),
    }
    others = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    say(f"Read {options.file}: {counted(len(done.new), 'new label')}{others}.")
    if done.corrected:
        say(f"Corrected: {listed(done.corrected)}.")
    if done.new_classes:
        say(f"New classes: {listed(done.new_classes, shown=20)}.")
    say_standing(options.study, study.status())
