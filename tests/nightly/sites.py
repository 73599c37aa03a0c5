"""A study with an inbox, an outbox and a configuration."""

import json
import os
import time

import pandas as pd
from prometheus_client.parser import text_string_to_metric_families

from dal import Study
from dal.cli import main
from tests.study.samples import TRUTH, small_pool

POOL = small_pool()


class Site:
    def __init__(self, root, capsys):
        self.root, self.capsys, self.outbox = root, capsys, root / "outbox"
        self.study = Study.create(root / "study", POOL[:80], id_column="key")
        for name in ("inbox/rows", "inbox/labels", "outbox"):
            (root / name).mkdir(parents=True)
        self.configure()

    def configure(self, more="", batch=""):
        head = 'study = "study"\ninbox = "inbox"\noutbox = "outbox"\n'
        self.config = self.root / "nightly.toml"
        self.config.write_text(f'{head}{more}\n[batch]\nsize = 10\nstrategy = "random"\n{batch}')

    def drop(self, name, content, age=600):
        path = self.root / "inbox" / name
        path.write_text(content if isinstance(content, str) else content.to_csv(index=False))
        os.utime(path, (time.time() - age,) * 2)
        return path

    def answer(self, name, ids, **options):
        table = pd.DataFrame({"id": ids, "label": [TRUTH[key] for key in ids]})
        return self.drop(f"labels/{name}", table, **options)

    def call(self, *arguments):
        try:
            return main(["nightly", str(self.config), *arguments])
        except SystemExit as exit:
            return exit.code

    def run(self, slot):
        code = self.call("--slot", slot)
        self.log = [json.loads(line) for line in self.capsys.readouterr().err.splitlines()]
        return code

    def logged(self, event, key):
        return [line[key] for line in self.log if line["event"] == event]

    def batch(self, slot):
        return pd.read_csv(self.outbox / f"batch-{slot}.csv", dtype=str)["id"].tolist()

    def metric(self, name):
        families = text_string_to_metric_families((self.outbox / "metrics.prom").read_text())
        return next(f.samples[0].value for f in families if f.name == f"dal_{name}")
