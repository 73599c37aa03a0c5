"""dal rename"""

from argparse import Namespace
from typing import Any

from dal.cli.options import add_command, open_study
from dal.cli.screen import counted, say
from dal.cli.standing import say_standing
from dal.errors import listed


def register(commands: Any) -> None:
    parser = add_command(commands, "rename", rename, "rename a class, or merge classes")
    parser.add_argument("old", metavar="OLD", nargs="+", help="the class or classes")
    parser.add_argument("new", metavar="NEW", help="a new name, or the class to merge into")


def rename(options: Namespace) -> None:
    """Give classes another name. A file that still has the old one imports under the new."""
    study = open_study(options)
    rows = study.rename(options.old, options.new)
    say(f"Renamed {listed(options.old)} to {options.new!r} in {counted(len(rows), 'label')}.")
    say_standing(options.study, study.status())
