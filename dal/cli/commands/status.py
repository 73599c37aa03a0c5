"""dal status"""

import json
from argparse import Namespace
from typing import Any

from dal.cli.options import add_command, open_study
from dal.cli.screen import counted, one_line, say
from dal.cli.standing import say_standing

CLASSES_SHOWN = 20


def register(commands: Any) -> None:
    parser = add_command(commands, "status", status, "count rows, labels, rounds and classes")
    parser.add_argument("--json", action="store_true", help="print one JSON object and no more")


def status(options: Namespace) -> None:
    """Say where a study stands."""
    facts = open_study(options).status()
    if options.json:
        print(json.dumps(facts, indent=2))
        return
    classes = list(facts["classes"].items())
    size = f"{counted(facts['rows'], 'row')} of {counted(facts['columns'], 'feature')}"
    done = f"{counted(facts['rounds'], 'round')}, {counted(len(classes), 'class', 'classes')}"
    say(f"{options.study}: {size}, {done}.")
    for name, count in classes[:CLASSES_SHOWN]:
        found = facts["found"][name]
        when = f"in round {found['round']}" if found["round"] else "before round 1"
        print(f"{count:>10,}  {one_line(name):<24}  found {when}, on {found['time'][:10]}")
    if len(classes) > CLASSES_SHOWN:
        print(f"{'':>10}  and {len(classes) - CLASSES_SHOWN:,} more, which --json lists")
    say_standing(options.study, facts)
