"""dal init"""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from dal.cli.options import (
    CLUSTER,
    POOL,
    add_cluster,
    add_command,
    add_invalid,
    add_kept,
    add_pool,
    add_task,
    keywords,
)
from dal.cli.screen import counted, one_line, say, say_features
from dal.cli.standing import say_standing
from dal.errors import listed

if TYPE_CHECKING:
    import pandas as pd

ROWS_SHOWN = 10


def register(commands: Any) -> None:
    parser = add_command(commands, "init", init, "make a study from a pool of texts or vectors")
    add_pool(parser)
    add = parser.add_argument
    add_kept(parser, "columns to show in batches and predictions")
    add("--label-column", metavar="C", help="import the labels that this column already has")
    add_task(parser)
    add("--classes", metavar="FILE", help="the only classes allowed, one a line")
    add_invalid(parser)
    add_cluster(parser)


def init(options: Namespace) -> None:
    """Check a pool and copy it into a new study. The pool itself is only read."""
    from dal.study import Study

    chosen = keywords(
        options, *POOL, "keep", "metadata", "label_column", "task", "classes", "invalid", *CLUSTER
    )
    study = Study.create(options.study, options.pool, **chosen)
    status = study.status()
    size = f"{counted(status['rows'], 'row')} of {counted(status['columns'], 'feature')}"
    scaled = ", standardised" if status["standardised"] else ""
    say(f"Made the study {options.study}: {size}{scaled}, {status['metric']} distance.")
    say_features(study.feature_names())
    if not study.has_ids():
        say("A row's id is its position, from 0; --id-column names a column of ids.")
    if status["kept"]:
        say(f"Batches will show: {listed(status['kept'], shown=20)}.")
    if options.label_column is not None:
        classes = f" of {listed(status['classes'], shown=20)}" if status["classes"] else ""
        say(f"Imported {counted(status['labelled'], 'label')}{classes}.")
    if status["left_out"]:
        _say_left_out(study.export(left_out=True))
    say_standing(options.study, status)


def _say_left_out(rows: "pd.DataFrame") -> None:
    say(f"Left out {counted(len(rows), 'row')}; dal export --left-out writes the list.")
    for row, key, cause in rows.head(ROWS_SHOWN).itertuples(index=False):
        where = "a line" if row is None else f"row {row}"
        named = f", id {key!r}" if isinstance(key, str) and key != str(row) else ""
        print(f"  {one_line(f'{where}{named}: {cause}')}")
