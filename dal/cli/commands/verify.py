"""dal verify"""

from argparse import Namespace
from typing import Any

from dal.cli.options import CLUSTER, add_cluster, add_command, keywords, open_study
from dal.cli.screen import counted, say
from dal.errors import DalError


def register(commands: Any) -> None:
    add_cluster(add_command(commands, "verify", verify, "check every checksum of a study"))


def verify(options: Namespace) -> None:
    """Read the whole study and list what is damaged. Nothing changes, and others may work on."""
    found = open_study(options).verify(**keywords(options, *CLUSTER))
    for path, cause in found.derived.items():
        say(f"Derived, and rebuilt when it is needed: {path} ({cause})")
    for path, cause in found.damaged.items():
        say(f"Damaged: {path} ({cause})")
    if found.damaged:
        count = counted(len(found.damaged), "damaged item")
        raise DalError(f"{options.study} has {count}; restore what is listed from a backup")
    say(f"{options.study} is sound: checked {found.checked:,} records, tables and arrays.")
