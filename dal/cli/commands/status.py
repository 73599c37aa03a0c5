"""dal status"""

import json
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from dal.cli.options import add_command, open_study
from dal.cli.screen import counted, one_line, say
from dal.cli.standing import say_standing
from dal.errors import listed

CLASSES_SHOWN, CHANGES_SHOWN = 20, 3


def register(commands: Any) -> None:
    parser = add_command(
        commands, "status", status, "count the labels, and give the accuracy or error"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object and no more")


def status(options: Namespace) -> None:
    """Say where a study stands."""
    facts = open_study(options).status()
    if options.json:
        print(json.dumps(facts, indent=2))
        return
    size = f"{counted(facts['rows'], 'row')} of {counted(facts['columns'], 'feature')}"
    heading = f"{options.study}: {size}, {counted(facts['rounds'], 'round')}"
    (_say_numbers if facts["task"] == "regress" else _say_classes)(heading, facts)
    if facts["disputed"]:
        rows = counted(facts["disputed"], "row")
        say(f"Annotators disagree on {rows}; see dal export --disagreements.")
    say_standing(options.study, facts)


def _say_numbers(heading: str, facts: dict[str, Any]) -> None:
    from dal.formats.numeric_labels import figure

    say(f"{heading}, regression.")
    if values := facts["values"]:
        low, high = values["lower_quartile"], values["upper_quartile"]
        middle = f"{figure(low, high - low)} to {figure(high, high - low)}"
        say(f"Labels run from {values['min']} to {values['max']}, the middle half from {middle}.")
    _say_audits("Mean absolute error", facts["error"], facts["mean_error"], facts, figure)
    _say_changes([f"by {figure(c['amount'])} at round {c['round']}" for c in facts["changes"]])


def _say_classes(heading: str, facts: dict[str, Any]) -> None:
    classes = list(facts["classes"].items())
    say(f"{heading}, {counted(len(classes), 'class', 'classes')}.")
    for name, count in classes[:CLASSES_SHOWN]:
        found = facts["found"][name]
        when = f"in round {found['round']}" if found["round"] else "before round 1"
        print(f"{count:>10,}  {one_line(name):<24}  found {when}, on {found['time'][:10]}")
    if len(classes) > CLASSES_SHOWN:
        print(f"{'':>10}  and {len(classes) - CLASSES_SHOWN:,} more, which --json lists")
    if unseen := [name for name in facts["declared"] or () if name not in facts["classes"]]:
        say(f"Declared, and without a label yet: {listed(unseen, CLASSES_SHOWN)}.")
    _say_audits("Accuracy", facts["accuracy"], facts["mean_accuracy"], facts, "{:.1%}".format)
    _say_changes([f"{c['share']:.1%} at round {c['round']}" for c in facts["changes"]])


def _say_changes(changes: list[str]) -> None:
    if changes:
        say(f"Predictions changed since the round before: {', '.join(changes[-CHANGES_SHOWN:])}.")


def _say_audits(
    measure: str, latest: Any, mean: Any, facts: dict[str, Any], shown: Callable[[float], str]
) -> None:
    if latest is None:
        how = "label the audited batch" if facts["audits"] else "select with --audit 0.2"
        when = "" if facts["labelled"] else "once there are labels, "
        say(f"{measure} is not measured yet; {when}{how}.")
        return
    say(f"{measure} on unlabelled rows at round {latest['rounds'][-1]}: {_estimate(latest, shown)}")
    if mean != latest:
        say(f"Mean over all audited rounds: {_estimate(mean, shown)}")
    if latest["unanswered"]:
        rows = counted(latest["unanswered"], "audit row")
        say(f"That leaves out {rows} without a label; hard rows left open flatter it.")


def _estimate(found: dict[str, Any], shown: Callable[[float], str]) -> str:
    first, last = found["rounds"][0], found["rounds"][-1]
    rounds = f"round {last}" if first == last else f"rounds {first} to {last}"
    estimate, low, high = (shown(found[name]) for name in ("estimate", "low", "high"))
    return (
        f"{estimate} (95% interval {low} to {high}, "
        f"from {counted(found['audited'], 'audit row')} of {rounds})."
    )
