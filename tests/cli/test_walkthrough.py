"""Runs the walk-through's commands as they stand in the README."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd

from dal.cli import main
from dal.formats import read_table, write_table

PAGE = Path(__file__).parents[2] / "README.md"
WORDS = {
    "billing": ["invoice", "refund", "charged", "card", "receipt"],
    "login": ["password", "locked", "reset", "account", "code"],
    "delivery": ["parcel", "late", "courier", "lost", "address"],
}


def test_the_walkthrough_labels_a_csv_of_texts(tmp_path, monkeypatch):
    blocks = re.findall(r"```\w*\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    lines = next(block for block in blocks if "tickets.csv" in block).splitlines()
    assert sum(line.startswith("dal ") for line in lines) == 5
    monkeypatch.chdir(tmp_path)
    rng, filler = np.random.default_rng(0), ["please,", "help", "my", "the", "is"]
    truth = rng.choice(list(WORDS), 400)
    texts = [" ".join([*rng.choice(filler, 3), *rng.choice(WORDS[name], 3)]) for name in truth]
    pd.DataFrame({"body": texts}).to_csv("tickets.csv", index=False)
    Path("classes.txt").write_text("\n".join(WORDS))
    for line in lines:
        if line.startswith("#"):  # a person, who has only the text to go by
            batch = read_table("batch.xlsx")
            batch["label"] = batch["body"].map(dict(zip(texts, truth, strict=True)))
            write_table(batch, "batch.xlsx")
        else:
            assert main(shlex.split(line)[1:]) == 0
    labelled = pd.read_csv("labelled.csv")
    assert (labelled["body"].tolist(), labelled["label"].count()) == (texts, 100)
    assert (labelled["predicted"] == truth).mean() > 0.95
