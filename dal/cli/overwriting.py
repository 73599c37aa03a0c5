"""With no study to keep them, a table may be somebody's only copy of labels or annotations."""

import re
from argparse import Namespace
from typing import TYPE_CHECKING

from dal.cli.plots import check_plot
from dal.errors import DalError

if TYPE_CHECKING:
    from dal.formats import Pool

_RESULT = re.compile(r"component_\d+|segment")


def check_outputs(options: Namespace, *other_inputs: str | None) -> None:
    """Before the work. An output replaces a file, but never an input, nor one with labels."""
    from dal.formats import check_writable
    from dal.formats.paths import check_not_an_input, has_content

    inputs = options.pool, options.metadata, *other_inputs
    check_not_an_input(options.out, inputs)
    check_writable(options.out)
    if options.plot is not None:
        check_not_an_input(options.plot, inputs, "--plot")
        check_plot(options.plot)
    if has_content(options.out):
        _check_no_labels(options.out, getattr(options, "label_column", None) or "label")


def check_no_annotations(
    options: Namespace, pool: "Pool", saved: dict[tuple[str, str], float]
) -> None:
    """`--out` must hold no annotations but those in `saved`, which go by id and output."""
    from dal.formats.annotations import AnnotationTable
    from dal.formats.paths import has_content

    if not has_content(out := options.out):
        return
    copied = [*pool.kept, *(f"meta_{name}" for name in pool.kept)]
    try:
        table = AnnotationTable.read(out, options.id_column)
        ours = [*copied, *filter(_RESULT.fullmatch, table.candidates)]
        lost = next(table.lacking_from(saved, ours), None) if table.id_columns else None
    except DalError as error:
        raise DalError(f"{out} may hold annotations ({error}); choose another --out") from None
    if lost:
        raise DalError(
            f"{out} holds annotations that would be lost, such as {lost[1]!r} of the id "
            f"{lost[0]!r}; choose another --out"
        )


def _check_no_labels(out: str, label_column: str) -> None:
    from dal.formats import read_table
    from dal.formats.columns import matching

    wanted = ["label", label_column]
    try:
        table = read_table(out, keys=["id", *wanted])
    except DalError as error:
        raise DalError(f"{out} may hold labels ({error}); choose another --out") from None
    for column in (found for name in wanted for found in matching(name, list(table.columns))):
        if (table[column].dropna().astype("str") != "").any():
            raise DalError(f"{out} holds labels in its column {column!r}; choose another --out")
