"""dal track"""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from dal.cli.options import add_command, names, whole
from dal.cli.overwriting import check_no_annotations, check_outputs
from dal.cli.plots import plotting
from dal.cli.results import write_rows
from dal.cli.screen import counted, note, say
from dal.cli.standalone import add_pool_and_outputs, opened
from dal.errors import DalError, listed
from dal.progress import stage

if TYPE_CHECKING:
    import pandas as pd

    from dal.formats import Pool
    from dal.learn.tracking.annotations import Annotations

PARAMETERS = {
    "gamma": "of the kernel exp(-gamma d²)",
    "agility": "the size of the process noise; lower is smoother",
    "ridge": "the penalty on a rough map from frames to outputs",
    "slack": "how far the track may leave the map",
    "noise": "the variance of an annotation",
}
DRAWN_OUTPUTS, DRAWN_FRAMES = 6, 5000


def register(commands: Any) -> None:
    parser = add_command(commands, "track", track, "estimate outputs along a sequence", study=False)
    add_pool_and_outputs(parser, "the outputs over time")
    add = parser.add_argument
    add("--annotations", metavar="FILE", help="a table of ids and one or more numeric outputs")
    add("--outputs", metavar="C,...", type=names, help="its columns to track (default: numbers)")
    add("-n", type=whole(0), default=10, help="frames to suggest for annotating (default: 10)")
    add(
        "--dynamics",
        metavar="NAME",
        default="acceleration",
        help="what is nearly constant: velocity or acceleration (the default); or a JSON file",
    )
    add = parser.add_argument_group("parameters (by default they come from the data)").add_argument
    for name, meaning in PARAMETERS.items():
        add(f"--{name}", type=float, metavar="X", help=meaning)


def track(options: Namespace) -> None:
    """Estimate numeric outputs at every frame of a sequence, from a few annotated frames.

    The pool's rows are the frames, in order and at equal steps of time. The column rank of the
    table says which frames to annotate next.
    """
    from dal.formats.frames import annotated_cells, frame_times, track_table
    from dal.formats.writing import parts_of
    from dal.graph.shelf import held
    from dal.kernels import check_positive
    from dal.learn.tracking.dynamics import STATES, as_dynamics
    from dal.learn.tracking.posterior import Posterior, check_batch

    given = {name: value for name in PARAMETERS if (value := getattr(options, name)) is not None}
    check_positive(**given)
    dynamics = as_dynamics(options.dynamics)
    check_batch(options.n, dynamics.coupled)
    check_outputs(
        options, options.annotations, None if options.dynamics in STATES else options.dynamics
    )
    with opened(options) as (pipeline, pool):
        outputs, annotations = _read(options, pool)
        check_no_annotations(options, pool, annotated_cells(pool, outputs, *annotations))
        times = frame_times(pool)
        with stage("Choosing the parameters", passes=10):
            rows = held(pipeline.rows, pool.n_columns)
            posterior = Posterior.of(rows, times, pipeline.scaling, dynamics, annotations, given)
        with stage("Tracking", passes=3):
            found, batch = posterior.track(), posterior.select(options.n)
    table = track_table(outputs, annotations, found.outputs, found.std, batch)
    write_rows(parts_of(table), pool, options.out)
    annotated = f"{len(annotations.frames):,} annotated"
    say(f"Wrote {counted(len(table), 'frame')} ({annotated}) to {options.out}.")
    if len(batch):
        say(f"Annotate next, in the order of the column rank: {listed(pool.ids_of(batch), 20)}.")
    if options.plot:
        _draw(outputs, table.set_index(times), options.plot)
        say(f"Drew them in {options.plot}.")


def _read(options: Namespace, pool: "Pool") -> tuple[list[str], "Annotations"]:
    """The outputs' names and annotations."""
    import numpy as np

    from dal.formats.annotations import AnnotationTable, check_output_names
    from dal.formats.columns import matching
    from dal.learn.tracking.annotations import Annotations

    outputs, annotations = options.outputs or [], None
    if options.annotations:
        table = AnnotationTable.read(options.annotations, options.id_column)
        outputs = outputs or table.outputs()
        if unused := [name for name in table.candidates if not matching(name, outputs)]:
            note(f"not tracked: {listed(unused)}; --outputs names the columns to track")
        annotations = Annotations(*table.annotations(outputs, pool))
        if not len(annotations.frames):
            raise DalError(f"{table.path} has no numbers; leave out --annotations to start afresh")
        say(f"Outputs: {listed(outputs, shown=20)}.")
    check_output_names(outputs)
    return outputs, annotations or Annotations(np.empty(0, np.int64), np.empty((0, len(outputs))))


def _draw(outputs: list[str], table: "pd.DataFrame", path: str) -> None:
    from dal.formats.annotations import PREDICTED, STD

    thinned = table.iloc[:: -(-len(table) // DRAWN_FRAMES)]
    with plotting(path) as whole_picture:
        figure, shown = whole_picture.figure, outputs[:DRAWN_OUTPUTS]
        whole_picture.remove()
        panels = figure.subplots(max(1, len(shown)), sharex=True, squeeze=False)[:, 0]
        for axes, name in zip(panels, shown, strict=False):
            mean, reach = thinned[PREDICTED.format(name)], 2 * thinned[STD.format(name)]
            axes.plot(mean, linewidth=1, label="estimate")
            axes.fill_between(mean.index, mean - reach, mean + reach, alpha=0.3, label="± 2 std")
            axes.plot(table[name].dropna(), "ko", markersize=3, label="annotated")
            axes.set_ylabel(name, parse_math=False)
        for axes in panels:
            span = {"transform": axes.get_xaxis_transform(), "linewidth": 0.7, "color": "C3"}
            axes.vlines(table["rank"].dropna().index, 0, 1, label="annotate next", **span)
        panels[-1].set(xlabel="frame", xlim=(-0.5, table.index[-1] + 0.5))
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
