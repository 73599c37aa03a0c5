"""dal status"""

import json
from argparse import Namespace
from typing import Any

from dal.cli.options import add_command, open_study
from dal.cli.screen import counted, one_line, say
from dal.cli.standing import say_standing

CLASSES_SHOWN, CHANGES_SHOWN = 20, 3


def register(commands: Any) -> None:
    parser = add_command(
        commands, "status", status, "count labels and classes, and give the accuracy"
    )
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
    _say_accuracy(facts)
    if changes := facts["changes"][-CHANGES_SHOWN:]:
        shares = ", ".join(
            f"{change['share']:.1%} at round {change['round']}" for change in changes
        )
        say(f"Predictions changed since the round before: {shares}.")
    if facts["disputed"]:
        rows = counted(facts["disputed"], "row")
        say(f"Annotators disagree on {rows}; see dal export --disagreements.")
    say_standing(options.study, facts)


def _say_accuracy(facts: dict[str, Any]) -> None:
    latest, mean = facts["accuracy"], facts["mean_accuracy"]
    if latest is None:
        how = "label the audited batch" if facts["audits"] else "select with --audit 0.2"
        say(f"Accuracy is not measured yet; {how}.")
        return
    say(f"Accuracy on unlabelled rows at round {latest['rounds'][-1]}: {_estimate(latest)}")
    if mean != latest:
        say(f"Mean over all audited rounds: {_estimate(mean)}")
    if latest["unanswered"]:
        rows = counted(latest["unanswered"], "audit row")
        say(f"That leaves out {rows} without a label; hard rows left open flatter it.")


def _estimate(found: dict[str, Any]) -> str:
    first, last = found["rounds"][0], found["rounds"][-1]
    rounds = f"round {last}" if first == last else f"rounds {first} to {last}"
    return (
        f"{found['estimate']:.1%} (95% interval {found['low']:.1%} to {found['high']:.1%}, "
        f"from {counted(found['audited'], 'audit row')} of {rounds})."
    )
