"""The manual's links lead somewhere, and it names every command and option."""

import re
from pathlib import Path

import pytest

from dal.cli import main

ROOT = Path(__file__).parents[2]
PAGES = {page: page.read_text("utf-8") for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))}


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", text))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target.read_text("utf-8"))):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_every_command_and_option_is_in_the_manual(capsys):
    def help_of(*command):
        with pytest.raises(SystemExit):
            main([*command, "--help"])
        return capsys.readouterr().out

    commands = re.findall(r"(?m)^    (\w+) ", help_of())
    assert "select" in commands
    assert not [name for name in commands if f"dal {name}" not in PAGES[ROOT / "docs/commands.md"]]
    options = re.findall(r"(?m)^  (?:-n N, |-n, )?(--[\w-]+)", "".join(map(help_of, commands)))
    assert not set(options) - set(re.findall(r"--[\w-]+", "".join(PAGES.values())))
