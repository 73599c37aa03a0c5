"""dal release, dal withdraw, dal skip and dal exclude"""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dal.cli.options import add_command, open_study, whole
from dal.cli.screen import counted, say
from dal.cli.standing import say_standing
from dal.errors import DalError


def register(commands: Any) -> None:
    parser = add_command(commands, "release", release, "free pending rows to be selected again")
    _add_rows(parser)
    parser.add_argument("--round", type=whole(1), metavar="K", help="only the rows of this round")
    _add_rows(add_command(commands, "withdraw", withdraw, "retract labels, keeping their history"))
    _add_rows(add_command(commands, "skip", skip, 'record "cannot tell", so as not to ask again'))
    parser = add_command(commands, "exclude", exclude, "take rows out of play")
    _add_rows(parser)
    parser.add_argument("--undo", action="store_true", help="bring them back")


def release(options: Namespace) -> None:
    """Free pending rows: all of them, unless ids or a round are given."""
    study = open_study(options)
    freed = _change(study.release, options, round=options.round)
    say(f"Released {counted(len(freed), 'pending row')}.")
    say_standing(options.study, study.status())


def withdraw(options: Namespace) -> None:
    """Retract the labels or skips of some rows, which may then be selected again."""
    study = open_study(options)
    withdrawn = _change(study.withdraw, options)
    say(f"Withdrew {counted(len(withdrawn), 'label')}; the history keeps the old values.")
    say_standing(options.study, study.status())


def skip(options: Namespace) -> None:
    """Record that nobody can tell the label of some rows. They are still predicted."""
    study = open_study(options)
    skipped = _change(study.skip, options)
    say(f"Skipped {counted(len(skipped), 'row')}; dal withdraw undoes that.")
    say_standing(options.study, study.status())


def exclude(options: Namespace) -> None:
    """Leave some rows out of selection, training and prediction. Their labels are kept."""
    study = open_study(options)
    changed = _change(study.exclude, options, undo=options.undo)
    say(f"{'Brought back' if options.undo else 'Excluded'} {counted(len(changed), 'row')}.")
    say_standing(options.study, study.status())


def _add_rows(parser: ArgumentParser) -> None:
    # With nargs="*", argparse would refuse ids that follow an option.
    named = parser.add_argument("named", metavar="ID", nargs="+", help="ids of rows; or use --ids")
    named.required = False
    parser.add_argument("--ids", metavar="FILE", help="a file of ids, such as a batch")


def _change(method: Callable[..., list[Any]], options: Namespace, **more: Any) -> list[Any]:
    from dal.formats.ids import UnknownIdError

    if options.ids is not None and options.named:
        raise DalError("give either ids or --ids FILE, not both")
    try:
        return method(options.named if options.ids is None else Path(options.ids), **more)
    except UnknownIdError as error:
        if options.named and os.path.isfile(options.named[0]):
            raise DalError(f"{error}; a file of ids goes after --ids") from None
        raise
