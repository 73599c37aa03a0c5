"""dal label"""

from argparse import Namespace
from difflib import get_close_matches
from string import digits
from typing import TYPE_CHECKING, Any

from dal.cli.options import add_command, keywords, open_study
from dal.cli.screen import counted, say, tallied
from dal.cli.standing import say_standing
from dal.errors import DalError, listed

if TYPE_CHECKING:
    from dal.study import Imported

OPTIONS = ("id_column", "label_column", "annotator", "classes", "restore", "exact_ids")
CLASSES_SHOWN = 20


def register(commands: Any) -> None:
    add = add_command(commands, "label", label, "import labels from a file").add_argument
    file = add(
        "file", metavar="FILE", help="a filled-in batch, a Label Studio export, or any table"
    )
    # With nargs="?", argparse would refuse a file that follows an option.
    file.required = False
    add("--id-column", metavar="C", default="id", help="default: id")
    add("--label-column", metavar="C", default="label", help="default: label")
    add("--annotator", metavar="NAME", help="whose answers these are; they then count as votes")
    add("--classes", metavar="FILE", help="declare the classes anew, one a line; needs no labels")
    add("--restore", action="store_true", help="also apply labels that were corrected or withdrawn")
    add("--exact-ids", action="store_true", help="vouch that no spreadsheet has altered the ids")


def label(options: Namespace) -> None:
    """Record the labels in a file, all of them or none. A row with an empty cell is passed over."""
    if options.file is None and options.classes is None:
        raise DalError("name the study and then the file of labels: dal label STUDY FILE")
    study = open_study(options)
    done = study.label({} if options.file is None else options.file, **keywords(options, *OPTIONS))
    status = study.status()
    if options.classes is not None:
        say(f"Declared the classes {listed(status['declared'], shown=CLASSES_SHOWN)}.")
    if options.file is not None:
        _say_read(options.file, done)
    if not status["declared"]:
        _say_likely_typos(done.new_classes[:CLASSES_SHOWN], status["classes"])
    say_standing(options.study, status)


def _say_read(file: str, done: "Imported") -> None:
    counts = {
        "corrected": len(done.corrected),
        "already recorded": len(done.unchanged),
        "superseded": len(done.superseded),
        "skipped": len(done.skipped),
    }
    say(f"Read {file}: {counted(len(done.new), 'new label')}{tallied(counts)}.")
    if done.corrected:
        say(f"Corrected: {listed(done.corrected)}.")
    if done.disputed:
        say(f"Annotators disagree on {listed(done.disputed)}; see dal export --disagreements.")
    if done.new_classes:
        say(f"New classes: {listed(done.new_classes, shown=CLASSES_SHOWN)}.")


def _say_likely_typos(new_classes: list[Any], counts: dict[Any, int]) -> None:
    for name in new_classes:
        commoner = [str(other) for other, count in counts.items() if count > counts.get(name, 0)]
        for near in get_close_matches(str(name), commoner, n=1, cutoff=0.75):
            if near.rstrip(digits) != str(name).rstrip(digits):
                say(f"If {name!r} is a typo for {near!r}, dal rename merges them.")
