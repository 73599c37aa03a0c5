"""dal segment"""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from dal.cli.options import add_command, whole
from dal.cli.overwriting import check_no_annotations, check_outputs
from dal.cli.plots import plotting, scatter
from dal.cli.results import write_rows
from dal.cli.screen import counted, note, say
from dal.cli.standalone import add_kernel, add_pool_and_outputs, opened
from dal.errors import listed

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from dal.formats import Pool
    from dal.pipeline import Pipeline

ROWS_DRAWN = 4000


def register(commands: Any) -> None:
    summary = "cut a pool into segments, which agree with any labels"
    parser = add_command(commands, "segment", segment, summary, study=False)
    add_pool_and_outputs(parser, "the rows, coloured by segment")
    add = parser.add_argument
    add("-n", "--n-clusters", type=whole(1), metavar="N", help="segments (2, or one a class)")
    add(
        "--method",
        metavar="NAME",
        default="normalized-cut",
        help="normalized-cut (the default), average-gap or relaxation",
    )
    add("--labels", metavar="FILE", help="a table of id and label, which the cut must respect")
    add("--label-column", metavar="C", help="the labels' column: in that table, or in the pool")
    add("--label-weight", type=float, metavar="X", help="how many rows a label counts for")
    add("--n-neighbors", type=whole(1), metavar="N", help="of a row in the graph (default: 10)")
    add("--ridge", type=float, metavar="X", help="larger is smoother (default: from the data)")
    add("--tol", type=float, metavar="X", help="the relaxation's gap (default: 0.001)")
    add_kernel(parser, "graph (the default), rbf (with --gamma), linear, poly or cosine", None)


def segment(options: Namespace) -> None:
    """Write each row's segment. A segment with labels has their name. Needs no study."""
    import pandas as pd

    from dal.formats.writing import parts_of
    from dal.spectral.cuts import Cutter
    from dal.spectral.naming import segment_names

    cutter = Cutter.of(options.method, vars(options))
    check_outputs(options, options.labels)
    in_pool = None if options.labels else options.label_column
    with opened(options, label_column=in_pool) as (pipeline, pool):
        check_no_annotations(options, pool, {})
        rows, labels = _labels(options, pool)
        classes, known = pd.factorize(pd.Series(labels, dtype=object))
        cut = cutter.cut(pipeline.space, rows, classes)
        names = segment_names(known.tolist(), cut.segments.max() + 1)
        segments = pd.Series(names[cut.segments], name="segment")
        write_rows(parts_of(segments.to_frame()), pool, options.out)
        sizes = segments.value_counts()
        size = f"{counted(len(sizes), 'segment')} of {counted(len(segments), 'row')}"
        respecting = f", respecting {counted(len(rows), 'label')}" if len(rows) else ""
        say(f"Wrote {size} to {options.out}{respecting}. Sizes: {listed(sizes.tolist(), 10)}.")
        if cut.relaxed:
            say(
                f"The cut costs {cut.cost:.6g}, and none costs less than {cut.relaxed.bound:.6g}. "
                f"The relaxation is solved to a gap of {max(0, cut.relaxed.gap):.1e}."
            )
        if options.plot:
            _draw(pipeline, pool, segments, rows, options.plot)
            say(f"Drew them in {options.plot}.")


def _labels(options: Namespace, pool: "Pool") -> tuple["np.ndarray", list[Any]]:
    """The labelled rows' positions, rising, and their classes."""
    import numpy as np

    from dal.formats import harmonise

    labels = _in_file(options, pool) if options.labels else pool.given_labels(numeric=False)
    if not labels and (source := options.labels or options.label_column):
        note(f"{source} holds no label, so the cut is free")
    return np.array(list(labels), int), harmonise(labels.values())


def _in_file(options: Namespace, pool: "Pool") -> dict[int, Any]:
    from dal.study.polls import poll

    labels, tied = poll(options.labels, pool, options.label_column or "label", options.id_column)
    if len(tied):
        note(f"the annotators are tied on {pool.name_rows(tied)}, so no label counts there")
    return labels


def _draw(
    pipeline: "Pipeline", pool: "Pool", segments: "pd.Series", labelled: "np.ndarray", path: str
) -> None:
    """Rows of two features are drawn where they lie, and others on a map that keeps neighbours."""
    import numpy as np

    from dal.blocks import evenly_spaced
    from dal.report.embedding import embed

    labelled = labelled[evenly_spaced(len(labelled), ROWS_DRAWN // 20)]
    shown = np.union1d(evenly_spaced(len(segments), ROWS_DRAWN), labelled)
    rows = pipeline.rows.take(shown)
    with plotting(path) as axes:
        if pool.n_columns == 2:
            points = pipeline.scaling.undo(rows)
            axes.set(**dict(zip(("xlabel", "ylabel"), pool.columns or (), strict=False)))
        else:
            places = embed(rows)
            points = np.column_stack([places.real, places.imag])
            axes.set(xticks=[], yticks=[], xlabel="a map on which neighbours stay together")
        scatter(axes, points, segments.iloc[shown])
        if len(labelled):
            marked = points[np.isin(shown, labelled)]
            axes.scatter(*marked.T, facecolors="none", edgecolors="black", label="labelled")
            axes.legend(fontsize=8)
