"""A run's figures, as CSV and for TensorBoard."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Self

import msgspec
from torch.utils.tensorboard import SummaryWriter

from ..evaluation.reports import write_csv, write_report
from .checkpoints import History
from .folder import RunFolder
from .monitor import Exploitability, Measurement


class Metrics:
    def __init__(self, folder: RunFolder, step: int, figures: Sequence[str]) -> None:
        """Drops what a killed run logged after `step`, its last checkpoint."""
        self._folder, self._figures = folder, ("steps_per_second", *figures)
        logged = folder.metrics.read_text("utf-8", "replace") if folder.metrics.exists() else ""
        rows = [line.split(",") for line in logged.split("\n")[1:-1]]
        kept = [row for row in rows if row[0].isdigit() and int(row[0]) <= step]
        self._lines = [_csv([("step", "seconds", *self._figures), *kept])]
        self._is_current = False
        self._rewrite()
        self._board = SummaryWriter(str(folder.tensorboard), purge_step=step + 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_current:
            with suppress(OSError):
                self._rewrite()
        with suppress(OSError):  # Everything was flushed, or has been reported.
            self._board.close()

    def log(self, figures: Mapping[str, float]) -> None:
        step = int(figures["step"])
        numbers = (f"{figures[name]:.6g}" for name in ("seconds", *self._figures))
        self._lines.append(_csv([[step, *numbers]]))
        try:
            if self._is_current:
                with self._folder.metrics.open("a", newline="") as file:
                    file.write(self._lines[-1])
        except PermissionError:
            self._is_current = False
        if not self._is_current:
            self._rewrite()
        self._scalars(step, {f"train/{name}": figures[name] for name in self._figures})

    def _rewrite(self) -> None:
        self._is_current = write_report(self._folder.metrics, "".join(self._lines).encode())

    def log_measurements(self, rows: Sequence[Measurement]) -> None:
        for row in rows:
            self._scalars(row.step, {f"margin/{row.against}": row.margin})
            if row.win_share is not None:
                self._scalars(row.step, {f"win_share/{row.against}": row.win_share})

    def log_exploitability(self, row: Exploitability) -> None:
        self._scalars(row.step, {"exploitability": row.exploitability})

    def write_evaluations(self, history: History) -> None:
        folder = self._folder
        files = {
            folder.evaluations: history.measurements,
            folder.exploitability: history.exploitability,
        }
        for path, rows in files.items():
            if rows:
                write_csv(path, msgspec.to_builtins(rows))

    def _scalars(self, step: int, scalars: Mapping[str, float]) -> None:
        for tag, number in scalars.items():
            self._board.add_scalar(tag, number, step)
        self._board.flush()  # This raises its thread's errors, such as a full disk.


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
