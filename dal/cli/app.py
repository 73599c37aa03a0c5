"""Parses the arguments, runs the command, and turns a user's mistake into one line."""

import argparse
import atexit
import gc
import io
import os
import pkgutil
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from dal import __version__
from dal.cli import commands
from dal.cli.screen import one_line, showing_progress
from dal.errors import DalError, nearest_hint

FAILED, BAD_USAGE, INTERRUPTED = 1, 2, 130

USUAL_LOOP = """\
the usual loop:
  dal init STUDY POOL
  dal select STUDY -n 100 --out batch.csv    # then fill in its label column
  dal label STUDY batch.csv                  # then select again
  dal predict STUDY --out predictions.csv
"""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation in a user's script would break when an option is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_USAGE, f"dal: error: {one_line(message)} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    # Python's last collections would spend half a second on the libraries' own objects.
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        options = _parse(sys.argv[1:] if arguments is None else list(arguments))
        with showing_progress():
            options.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted; a change is recorded whole or not at all", INTERRUPTED)
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except DalError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        return _fail(f"out of memory. {error}")
    return 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(
        prog="dal",
        description="Active learning: which rows to label next, and the labels of the rest.",
        epilog=USUAL_LOOP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"dal {__version__}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}").register(choices)
    if not arguments or arguments[0] == "help":
        arguments = [*arguments[1:], "--help"]
    first = arguments[0]
    if not first.startswith("-") and first not in choices.choices:
        parser.error(f"unknown command {first!r}{nearest_hint(first, choices.choices)}")
    options, extra = parser.parse_known_args(arguments)
    if extra:
        _refuse(extra[0], choices.choices.get(first, parser))
    return options


def _refuse(argument: str, command: argparse.ArgumentParser) -> NoReturn:
    if not argument.startswith("-"):
        command.error(f"{argument!r} is one argument too many")
    name, known = argument.split("=")[0], re.findall(r"--[\w-]+", command.format_help())
    command.error(f"unknown option {name}{nearest_hint(name, known)}")


def _fail(message: str, code: int = FAILED) -> int:
    print(f"dal: error: {one_line(message)}", file=sys.stderr)
    return code
