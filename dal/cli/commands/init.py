"""dal init"""

from argparse import Namespace
from typing import Any

from dal.cli.options import CLUSTER, POOL, add_cluster, add_command, add_pool, keywords
from dal.cli.screen import counted, say, say_next
from dal.errors import listed


def register(commands: Any) -> None:
    parser = add_command(commands, "init", init, "make a study from a pool of texts or vectors")
    add_pool(parser)
    add_cluster(parser)


def init(options: Namespace) -> None:
    """Check a pool and copy it into a new study. The pool itself is only read."""
    from dal.study import Study

    chosen = keywords(options, *POOL, *CLUSTER)
    study = Study.create(options.study, options.pool, **chosen)
    status = study.status()
    size = f"{counted(status['rows'], 'row')} of {counted(status['columns'], 'feature')}"
    scaled = ", standardised" if status["standardised"] else ""
    say(f"Made the study {options.study}: {size}{scaled}, {status['metric']} distance.")
    if names := study.feature_names():
        say(f"Features come from: {listed(names, shown=20)}.")
    say_next("select a batch", "select", options.study, "-n", min(100, status["rows"]))
