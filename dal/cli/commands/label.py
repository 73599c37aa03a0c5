"""dal label"""

from argparse import Namespace
from difflib import get_close_matches
from string import digits
from typing import Any

from dal.cli.options import add_command, keywords, open_study
from dal.cli.screen import counted, say, tallied
from dal.cli.standing import say_standing
from dal.errors import listed

OPTIONS = ("id_column", "label_column", "annotator", "classes", "restore", "exact_ids")
CLASSES_SHOWN = 20


def register(commands: Any) -> None:
    add = add_command(commands, "label", label, "import labels from a file").add_argument
    add("file", metavar="FILE", help="a filled-in batch, a Label Studio export, or any table")
    add("--id-column", metavar="C", default="id", help="default: id")
    add("--label-column", metavar="C", default="label", help="default: label")
    add("--annotator", metavar="NAME", help="whose answers these are; they then count as votes")
    add("--classes", metavar="FILE", help="declare the classes anew, one a line")
    add("--restore", action="store_true", help="also apply labels that were corrected or withdrawn")
    add("--exact-ids", action="store_true", help="vouch that no spreadsheet has altered the ids")


def label(options: Namespace) -> None:
    """Record the labels in a file, all of them or none. A row with an empty cell is passed over."""
    study = open_study(options)
    done = study.label(options.file, **keywords(options, *OPTIONS))
    counts = {
        "corrected": len(done.corrected),
        "already recorded": len(done.unchanged),
        "superseded": len(done.superseded),
        "skipped": len(done.skipped),
    }
    say(f"Read {options.file}: {counted(len(done.new), 'new label')}{tallied(counts)}.")
    status = study.status()
    if done.corrected:
        say(f"Corrected: {listed(done.corrected)}.")
    if done.disputed:
        say(f"Annotators disagree on {listed(done.disputed)}; see dal export --disagreements.")
    if done.new_classes:
        say(f"New classes: {listed(done.new_classes, shown=CLASSES_SHOWN)}.")
    if not status["declared"]:
        _say_likely_typos(done.new_classes[:CLASSES_SHOWN], status["classes"])
    say_standing(options.study, status)


def _say_likely_typos(new_classes: list[Any], counts: dict[Any, int]) -> None:
    for name in new_classes:
        commoner = [str(other) for other, count in counts.items() if count > counts.get(name, 0)]
        for near in get_close_matches(str(name), commoner, n=1, cutoff=0.75):
            if near.rstrip(digits) != str(name).rstrip(digits):
                say(f"If {name!r} is a typo for {near!r}, dal rename merges them.")
