"""The steps of one night. Each is committed or can be repeated, so any run can finish a slot."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from dal.nightly import aside, quota
from dal.nightly.config import Config
from dal.nightly.intake import Reader, Taken
from dal.nightly.log import Log
from dal.store import Folder
from dal.store.manifests import check_commits
from dal.study import Study, garbage, slots
from dal.study.outputs import HoldsLabelsError

# Seconds by which a file server's clock may be behind. An older batch file is another study's.
SKEW = 60


class Night:
    def __init__(self, config: Config, slot: str, log: Log) -> None:
        self.config, self.slot, self.log = config, slot, log
        self.taken, self.seconds = Taken(), dict[str, float]()
        self.was_finished = False

    def run(self) -> None:
        study = Study.open(self.config.study.path)
        work, (now, segments) = study.workspace, study.workspace.latest()
        if self.slot in slots.delivered(now.history, slots.ALL):
            self.was_finished = True
            self.log("already_finished")
            return
        check_commits(work.folder)
        with work.computing(segments, vars(self.config.cluster)):  # type: ignore[arg-type]
            if self.slot not in slots.decisions(now.history):
                self._select(study)
            self._write_batches(study)
            self._write_standing(study)
        with self._step("collect"):
            self._collect(work.folder)
        stages = {"Taking in": "intake", "Predicting": "predict", "Reporting": "report"}
        seconds = {stage: self.seconds[s] for stage, s in stages.items() if s in self.seconds}
        slots.note_delivery(work, self.slot, slots.ALL, seconds)

    def _select(self, study: Study) -> None:
        work, batch = study.workspace, self.config.batch
        with self._step("intake"):
            Reader(study, self.config, self.log, self.taken).run()
            if freed := slots.release_overdue(work, timedelta(batch.release_after_days), self.slot):
                self.log("released", rows=freed)
        with self._step("select"):
            wanted = partial(quota.wanted, self.config)
            decision = slots.decide(work, self.slot, batch.request(study.task), wanted)
            self.log("decided", **decision._asdict())

    def _write_batches(self, study: Study) -> None:
        """Also that of an earlier slot whose run died, as its rows are pending."""
        history, kind = study.workspace.snapshot().history, self.config.batch.format
        suffix, format = ("json", kind) if kind == "label-studio" else (kind, None)
        selected = history.read("rounds").set_index("round")["time"]
        written = slots.delivered(history, slots.BATCH)
        for slot, (round, _) in slots.decisions(history).items():
            if round is None or slot in written:
                continue
            out = self.config.outbox / f"batch-{slot}.{suffix}"
            # Somebody may have begun to fill in what a killed run wrote.
            begun = out.exists() and out.stat().st_mtime >= selected[round].timestamp() - SKEW
            if len(history.pending_of(round)) and not begun:
                rows = len(study.batch(round, out=out, format=format))
                self.log("batch_written", file=out, round=round, rows=rows)
            slots.note_delivery(study.workspace, slot, slots.BATCH)

    def _write_standing(self, study: Study) -> None:
        from dal.report import write_report

        outbox, predictions = self.config.outbox, self.config.predictions
        if study.workspace.snapshot().history.labels:
            with self._step("predict"):
                out = outbox / f"predictions.{predictions.format}"
                self._spare_if_edited(study, out)
                counts = study.write_predictions(out, **predictions.keywords())
            self.log("predictions_written", file=out, rows=counts["rows"], novel=counts["novel"])
        with self._step("report"):
            write_report(study, outbox / "report.html", **predictions.keywords())
        self.log("report_written", file=outbox / "report.html")

    def _spare_if_edited(self, study: Study, out: Path) -> None:
        """Labels that somebody typed into the predictions must not be lost, nor stop each night."""
        try:
            study.check_out(out)
        except HoldsLabelsError as error:
            with suppress(FileNotFoundError):  # another run came first
                place = out.rename(aside.free_name(out.with_stem(f"edited-{out.stem}-{self.slot}")))
                self.taken.set_aside.append(place)
                self.log("file_set_aside", "error", file=out, reason=error, moved_to=place)

    def _collect(self, study: Folder) -> None:
        outbox, horizon = Folder.at(self.config.outbox), time.time() - garbage.GRACE_SECONDS
        for name in outbox.names():
            is_draft = re.fullmatch(r"\.dal-[0-9a-f]{32}", name)
            if is_draft and (outbox / name).changed_before(horizon):
                (outbox / name).remove()
        if (removed := garbage.collect(study)) is None:
            self.log("collection_put_off", "warning", reason="another command is using the study")
        else:
            self.log("collected", removed=removed)

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - started
