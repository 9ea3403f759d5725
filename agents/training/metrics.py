"""A run's figures, as CSV and for TensorBoard."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Self

import msgspec
from torch.utils.tensorboard import SummaryWriter

from chinese_ten_env.core.files import write_atomically

from ..evaluation.reports import write_csv
from ..text import as_cell
from .checkpoints import History
from .folder import RunFolder, read_figures
from .monitor import Exploitability, Measurement


class Metrics:
    def __init__(self, folder: RunFolder, step: int, figures: Sequence[str]) -> None:
        """Drops what a killed run logged after `step`, its last checkpoint."""
        self._folder, self._figures = folder, ("steps_per_second", *figures)
        kept = [row for row in read_figures(folder.metrics) if row["step"] <= step]
        own = map(as_cell, ("step", "seconds", *self._figures))
        self._columns = list(dict.fromkeys(chain(own, *kept)))  # With any that the user has added.
        self._content = bytearray(_line(self._columns))
        for row in kept:
            self._content += self._line_of(row, digits=15)
        self._rewrite()
        self._board = SummaryWriter(str(folder.tensorboard), purge_step=step + 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._append(b"")
        with suppress(OSError):  # Everything was flushed, or has been reported.
            self._board.close()

    def log(self, figures: Mapping[str, float]) -> None:
        row = {as_cell(name): figures[name] for name in ("step", "seconds", *self._figures)}
        self._append(self._line_of(row, digits=6))
        scalars = {f"train/{name}": figures[name] for name in self._figures}
        self._scalars(int(figures["step"]), scalars)

    def _line_of(self, row: Mapping[str, float], digits: int) -> bytes:
        cells = (f"{row[name]:.{digits}g}" if name in row else "" for name in self._columns[1:])
        return _line([int(row["step"]), *cells])

    def _append(self, line: bytes) -> None:
        """Or write all of it again, if a spreadsheet has saved over the file or has held it."""
        self._content += line
        with suppress(PermissionError), self._folder.metrics.open("ab") as file:
            if file.tell() == len(self._content) - len(line):
                file.write(line)
                return
        self._rewrite()

    def _rewrite(self) -> None:
        with suppress(PermissionError):
            write_atomically(self._folder.metrics, bytes(self._content))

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
                with suppress(PermissionError):
                    write_csv(path, msgspec.to_builtins(rows))

    def _scalars(self, step: int, scalars: Mapping[str, float]) -> None:
        for tag, number in scalars.items():
            self._board.add_scalar(tag, number, step)
        self._board.flush()  # This raises its thread's errors, such as a full disk.


def _line(cells: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue().encode()
