"""A run's figures, as CSV and for TensorBoard."""

import csv
import io
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from tensorboard.compat.proto import event_pb2, summary_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from chinese_ten_env.files import write_atomically

from ..evaluation.reports import write_csv
from .folder import RunFolder
from .monitor import Measurement

COLUMNS = (
    "step",
    "seconds",
    "steps_per_second",
    "learning_rate",
    "policy_gradient_loss",
    "value_loss",
    "entropy",
    "approx_kl",
    "clip_fraction",
    "explained_variance",
)


class Metrics:
    """Writes at once, with no thread of its own, so a full disk is an error like any other."""

    def __init__(self, folder: RunFolder, step: int) -> None:
        """Drops what a killed run logged after `step`, its last checkpoint."""
        self._folder = folder
        logged = folder.metrics.read_text(errors="replace") if folder.metrics.exists() else ""
        rows = [line.split(",") for line in logged.split("\n")[1:-1]]
        kept = [row for row in rows if row[0].isdigit() and int(row[0]) <= step]
        write_atomically(folder.metrics, _csv([COLUMNS, *kept]))
        folder.tensorboard.mkdir(exist_ok=True)
        self._events = folder.tensorboard / f"events.out.tfevents.{time.time_ns()}"
        self._event(file_version="brain.Event:2")
        restart = event_pb2.SessionLog(status=event_pb2.SessionLog.START)
        self._event(step=step + 1, session_log=restart)

    def log(self, figures: Mapping[str, float]) -> None:
        step = int(figures["step"])
        with self._folder.metrics.open("a", newline="") as file:
            file.write(_csv([[step, *(f"{figures[name]:.6g}" for name in COLUMNS[1:])]]))
        self._scalars(step, {f"train/{name}": figures[name] for name in COLUMNS[2:]})

    def log_measurements(self, rows: Sequence[Measurement]) -> None:
        for row in rows:
            self._scalars(row.step, {f"margin/{row.against}": row.margin})

    def write_evaluations(self, rows: Sequence[Measurement]) -> None:
        if rows:
            write_csv(self._folder.evaluations, map(msgspec.structs.asdict, rows))

    def _scalars(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [summary_pb2.Summary.Value(tag=tag, simple_value=n) for tag, n in scalars.items()]
        self._event(step=step, summary=summary_pb2.Summary(value=values))

    def _event(self, **fields: Any) -> None:
        with self._events.open("ab") as file:
            event = event_pb2.Event(wall_time=time.time(), **fields)
            RecordWriter(file).write(event.SerializeToString())


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
