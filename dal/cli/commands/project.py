"""dal project"""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from dal.cli.options import add_command, keywords, whole
from dal.cli.overwriting import check_no_annotations, check_outputs
from dal.cli.plots import plotting, scatter_by
from dal.cli.results import write_rows
from dal.cli.screen import counted, say
from dal.cli.standalone import add_kernel, add_pool_and_outputs, opened
from dal.errors import listed
from dal.progress import stage

if TYPE_CHECKING:
    import pandas as pd

    from dal.blocks import Blocks
    from dal.formats import Pool

ROWS_DRAWN = 20_000
# The memory that a number takes on its way into a file, with its copies and its text.
FLOATS_PER_CELL = 32


def register(commands: Any) -> None:
    summary = "project a pool on its leading components, by kernel PCA"
    parser = add_command(commands, "project", project, summary, study=False)
    add_pool_and_outputs(parser, "the first two components, coloured by the first kept column")
    add = parser.add_argument
    add("-n", "--n-components", type=whole(1), default=2, metavar="N", help="default: 2")
    add(
        "--centring",
        choices=["mean", "constraint"],
        default="mean",
        help="subtract the mean, as scikit-learn does, or use only functions that sum to zero",
    )
    add_kernel(parser, "rbf (the default), linear, poly or cosine", "rbf")


def project(options: Namespace) -> None:
    """Write each row's coordinates on the leading components of a kernel. Needs no study."""
    from dal.kernels import check_kernel
    from dal.spectral import projection
    from dal.spectral.landmarks import KernelChoice

    kernel = keywords(options, "kernel", "gamma", "degree", "coef0")
    check_kernel(**kernel)
    check_outputs(options)
    choice = KernelChoice(**kernel, n_landmarks=options.n_landmarks)
    chosen = keywords(options, "n_components", "centring", "random_state")
    with opened(options) as (pipeline, pool):
        check_no_annotations(options, pool, {})
        fitted, scores = projection.project(
            pipeline.rows, pipeline.scaling, choice=choice, **chosen
        )
        with stage("Writing the components"):
            write_rows(partial(_parts, scores, options.n_components), pool, options.out)
        variances = [float(f"{value / scores.n_rows:.4g}") for value in fitted.eigenvalues]
        size = f"{counted(options.n_components, 'component')} of {counted(scores.n_rows, 'row')}"
        say(f"Wrote {size} to {options.out}. Variances: {listed(variances, shown=10)}.")
        if options.plot:
            _draw(scores, pool, options.text, options.plot)
            say(f"Drew them in {options.plot}.")


def _parts(scores: "Blocks", n_components: int) -> Iterator["pd.DataFrame"]:
    import pandas as pd

    from dal.blocks import waves

    names = [f"component_{number + 1}" for number in range(n_components)]
    for wave in waves(len(scores), max(scores.sizes) * (1 + n_components) * FLOATS_PER_CELL):
        yield pd.DataFrame(scores[wave].gather(), columns=names)


def _draw(scores: "Blocks", pool: "Pool", text: str | None, path: str) -> None:
    import numpy as np

    from dal.blocks import evenly_spaced

    shown, groups = evenly_spaced(scores.n_rows, ROWS_DRAWN), None
    if name := next((name for name in pool.kept if name != text), None):
        groups = pool.kept[name].take(shown).to_pandas().map(str, na_action="ignore").rename(name)
    points = scores.take(shown)
    flat = points.shape[1] == 1
    with plotting(path) as axes:
        scatter_by(axes, np.column_stack([points, shown]), groups)
        axes.set(xlabel="component 1", ylabel="row" if flat else "component 2")
