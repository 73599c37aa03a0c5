"""dal simulate"""

from argparse import Namespace
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dal.cli.options import (
    CLUSTER,
    POOL,
    add_cluster,
    add_command,
    add_pool,
    add_task,
    keywords,
    names,
    whole,
)
from dal.cli.plots import check_plot, plotting
from dal.cli.screen import counted, say, say_features, say_next
from dal.errors import DalError

if TYPE_CHECKING:
    import pandas as pd


def register(commands: Any) -> None:
    summary = "replay rounds on known labels, to see how many labels dal saves"
    parser = add_command(commands, "simulate", simulate, summary, study=False)
    add = parser.add_argument
    add_pool(parser)
    truth = "a table of id and label, a .npy of labels, or the pool itself"
    add("--truth", metavar="FILE", required=True, help=truth)
    add_task(parser)
    add("--label-column", metavar="C", default="label", help="in the truth's table")
    add(
        "--strategies",
        metavar="NAME,...",
        type=names,
        help="to compare with random (auto,margin; for regression auto,ted)",
    )
    add("--model", metavar="NAME", default="auto", help="the model that is scored (auto)")
    add("--seeds", metavar="K", type=whole(1), default=3, help="runs of each strategy (3)")
    add("--budget", metavar="N", type=whole(1), help="labels in all (1000, or half the truth)")
    add("-n", type=whole(1), help="rows in a batch (a tenth of the budget)")
    add("--start", metavar="N", type=whole(0), default=0, help="random labels to begin with (0)")
    add("--out", metavar="FILE", default="learning-curves.csv", help="the table (%(default)s)")
    add("--plot", metavar="FILE", help="the picture (beside the table, as .png)")
    add_cluster(parser)


def simulate(options: Namespace) -> None:
    """Let known labels play the labeller, for several strategies and seeds. Needs no study."""
    from dal.formats import write_table
    from dal.simulate import draw_curves, replay, savings

    plot = options.plot or str(Path(options.out).with_suffix(".png"))
    _check_out(options.out, options.pool, options.truth)
    check_plot(plot)
    chosen = keywords(
        options, "task", "label_column", "model", "seeds", "budget", "n", "start", *POOL, *CLUSTER
    )
    strategies = options.strategies and [*options.strategies, "random"]
    result = replay(options.pool, options.truth, strategies=strategies, **chosen)
    curves = result.curves
    say_features(result.features)
    write_table(curves, options.out)
    with plotting(plot) as axes:
        draw_curves(curves, axes)
        axes.legend()
    say(f"Mean of {counted(options.seeds, 'seed')}, up to {curves['labels'].max():,} labels:")
    _print_savings(savings(curves))
    say(f"Wrote the learning curves to {options.out} and {plot}.")
    say_next("start a study", "init", "my-study", options.pool, *_init_options(options))


def _init_options(options: Namespace) -> list[str]:
    """Those that make a study read the pool as the simulation did."""
    from dal.formats.paths import resolved

    usual = {"task": "classify", "metric": "euclidean", "scale": "auto"}
    given = keywords(options, *POOL, "task")
    if resolved(options.truth) == resolved(options.pool):
        given["label_column"] = options.label_column
    words = []
    for name, value in given.items():
        if value not in (None, usual.get(name)):
            words += [
                f"--{name.replace('_', '-')}",
                value if isinstance(value, str) else ",".join(value),
            ]
    return words


def _check_out(out: str, *inputs: str) -> None:
    from dal.formats import check_writable, read_table
    from dal.formats.paths import check_not_an_input, has_content

    check_writable(out)
    check_not_an_input(out, inputs)
    # With no study to compare it with, any other table may be somebody's only copy of labels.
    if has_content(out) and "strategy" not in read_table(out, keys=["strategy"]):
        raise DalError(f"{out} exists and holds no learning curves; choose another --out")


def _print_savings(table: "pd.DataFrame") -> None:
    measure = table.columns[0]
    form = ".1%" if measure == "accuracy" else ".4g"
    goal = f"labels to reach {table[measure]['random']:{form}}"
    print(f"\n{'strategy':<16}{measure:>9}{goal:>28}{'labels saved':>18}")
    for name, score, needed, saving in table.itertuples():
        cells = f"{needed:,.0f}", f"{needed * (saving - 1):,.0f} ({saving:.1f}x)"
        reached, saved = ("not reached", "") if isnan(needed) else cells
        print(f"{name:<16}{score:>9{form}}{reached:>28}{saved:>18}")
    print()
