"""Fills in the template and writes the page."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Unpack

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from dal import __version__
from dal.errors import DalError
from dal.formats.numeric_labels import figure
from dal.formats.paths import PathLike, resolved
from dal.formats.writing import check_writable, replacing
from dal.pipeline import check_prediction
from dal.report import charts, figures
from dal.report.findings import Findings, examine
from dal.study import Study, views
from dal.study.snapshot import Snapshot
from dal.study.workspace import Cluster

# The start of every report, by which an earlier one is told from any other file.
OPENING = b'<!doctype html>\n<html lang="en" data-generator="dal report">\n'


def write_report(
    study: Study | PathLike,
    out: PathLike,
    *,
    model: str = "auto",
    open_set: str = "auto",
    false_alarm_rate: float = 0.01,
    **cluster: Unpack[Cluster],
) -> None:
    """Write one HTML page that says how a study stands. It replaces only an earlier report.

    The page shows what `Study.predict` gives with the same options.
    """
    work = (study if isinstance(study, Study) else Study.open(study)).workspace
    now, segments = work.latest()
    options = model, open_set, false_alarm_rate
    check_prediction(*options, now.history.task.name)
    _check_out(out, now)
    with work.computing(segments, cluster):
        findings = examine(work.pipeline(segments), options, now.history, segments)
    page = _render(now, findings)
    _check_out(out, now)
    with replacing(out) as file:
        file.write(OPENING + page.encode(errors="replace"))


def _check_out(out: PathLike, now: Snapshot) -> None:
    check_writable(out, (".html", ".htm"))
    now.check_outside(out)
    target = resolved(out)
    if target.exists() and not (target.is_file() and _is_report_or_empty(target)):
        raise DalError(f"{out} exists and is not a report; move it away or choose another --out")


def _is_report_or_empty(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(OPENING)) in (OPENING, b"")


def _render(now: Snapshot, findings: Findings) -> str:
    status, timings = views.status(now), now.history.read("timings")
    task = now.history.task
    if findings.bands:
        groups = figures.band_rows(findings.bands, now.history.labels, findings.sizes)
    else:
        groups = figures.class_rows(status, findings.sizes)
    return _template(task.numeric).render(
        name=now.folder.name,
        written=datetime.now(UTC),
        version=__version__,
        status=status,
        numeric=task.numeric,
        latest=status[task.measure],
        findings=findings,
        groups=groups,
        n_coloured=len(figures.PALETTE),
        name_length=figures.NAME_LENGTH,
        map=figures.pool_map(findings.layers, groups, named=not task.numeric),
        audits=charts.audit_chart(status["audits"], task),
        changes=charts.change_chart(status["changes"], task),
        times=None if timings.empty else figures.stage_times(timings),
    )


def _template(numeric: bool) -> Template:
    templates = Environment(
        loader=PackageLoader("dal.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": "{:,}".format,
        "percent": "{:.1%}".format,
        "figure": figure,
        "measured": figure if numeric else "{:.1%}".format,
        "short": _short,
        "duration": _duration,
    }
    return templates.get_template("page.html")


def _short(value: Any, length: int = 80) -> str:
    text = str(value)
    return text if len(text) <= length else text[: length - 1] + "…"


def _duration(seconds: float) -> str:
    if seconds >= 120:
        return f"{seconds / 60:,.1f} min"
    return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.0f} s"
