"""The lines that end a command: where the study stands, and what to do next."""

from typing import Any

from dal.cli.screen import say, say_next


def say_standing(study: str, status: dict[str, Any]) -> None:
    rows, labelled, pending = status["rows"], status["labelled"], status["pending"]
    aside = [f"{status[what]:,} {what}" for what in ("skipped", "tied", "excluded") if status[what]]
    others = f" ({', '.join(aside)})" if aside else ""
    say(f"{labelled:,} of {rows:,} rows are labelled, and {pending:,} pending{others}.")
    if pending:
        say_next(
            "import the pending rows' labels (or dal release frees them)", "label", study, "FILE"
        )
    elif status["free"]:
        say_next("select a batch", "select", study, "-n", min(100, status["free"]))
    else:
        say_next("write the labels out", "export", study, "--out", "labels.csv")
