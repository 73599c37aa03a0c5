"""dal nightly"""

import re
import sys
from argparse import ArgumentTypeError, Namespace
from datetime import UTC, datetime
from typing import Any

from dal.cli.options import add_command
from dal.cli.screen import one_line, say
from dal.errors import DalError


def register(commands: Any) -> None:
    parser = add_command(commands, "nightly", nightly, "run a round unattended", study=False)
    parser.add_argument("config", metavar="CONFIG.toml", help="names the study, inbox and outbox")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--check", action="store_true", help="only check the configuration")
    add("--serve", action="store_true", help="stay running, and keep the cron schedule")
    add("--slot", metavar="NAME", type=_slot, help="run this slot, and not the present one")


def nightly(options: Namespace) -> None:
    """Take in the inbox, and write a batch, predictions and a report: once in each slot."""
    from dal.nightly import codes, read_config, run, serve, slot_at
    from dal.study import Study

    try:
        config = read_config(options.config)
        if options.check:
            Study.open(config.study.path)
    except (DalError, OSError) as error:
        print(f"dal: error: {one_line(error)}", file=sys.stderr)
        code = codes.code_of(error)
        sys.exit(codes.BAD_CONFIG if code == codes.FAILED else code)
    slot = options.slot or slot_at(config.schedule, datetime.now(UTC))
    if options.check:
        say(f"{options.config} is in order. A run now would be for the slot {slot}.")
    elif options.serve:
        serve(options.config, config.schedule)
    elif code := run(config, slot):
        sys.exit(code)


def _slot(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,64}", text):
        raise ArgumentTypeError(f"a slot has up to 64 letters, digits and . _ -, unlike {text!r}")
    return text
