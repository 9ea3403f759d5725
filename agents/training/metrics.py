"""Writing a run's figures: as CSV, as a plot, and for TensorBoard."""

import csv
import io
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from torch.utils.tensorboard import SummaryWriter

from chinese_ten_env.core.files import write_atomically

from ..evaluation.reports import picture_of, set_label, write_csv
from ..text import as_cell, printable
from .folder import RunFolder, read_figures
from .monitor import History


class Metrics:
    def __init__(self, folder: RunFolder, step: int, figures: Sequence[str]) -> None:
        """Drops what a killed run logged after `step`, its last checkpoint."""
        self._folder, self._locked, self._plotted = folder, set[Path](), 0
        kept = [row for row in read_figures(folder.metrics) if row["step"] <= step]
        ours = map(as_cell, ("step", "seconds", "steps_per_second", *figures))
        self._columns = list(dict.fromkeys(chain(ours, *kept)))  # With any that a user has added.
        self._content = bytearray(_csv_line(self._columns))
        for row in kept:
            self._content += self._line_of(row, digits=15)
        self._rewrite()
        self._board = SummaryWriter(str(folder.tensorboard), purge_step=step + 1)

    def log(self, step: int, seconds: float, figures: Mapping[str, float]) -> None:
        row = {as_cell(name): number for name, number in figures.items()}
        self._append(self._line_of(row | {"step": step, "seconds": seconds}, digits=6))
        self._to_board(step, {f"train/{name}": number for name, number in figures.items()})

    def log_evaluation(self, step: int, figures: Mapping[str, Any]) -> None:
        """`figures` are as the callback gets them."""
        for against, row in figures["against"].items():
            names = row.keys() & {"margin", "win_share"}
            self._to_board(step, {f"{name}/{against}": row[name] for name in names})
        if "exploitability" in figures:
            self._to_board(step, {"exploitability": figures["exploitability"]})

    def write_evaluations(self, history: History) -> None:
        folder, count = self._folder, len(history.measurements) + len(history.exploitability)
        for path, rows in (
            (folder.evaluations, history.measurements),
            (folder.exploitability, history.exploitability),
        ):
            if rows:
                with self._unless_locked(path):
                    write_csv(path, msgspec.to_builtins(rows))
        if count > self._plotted:
            with self._unless_locked(folder.curve):
                write_atomically(folder.curve, _curve_png(history))
                self._plotted = count

    def close(self) -> None:
        with suppress(OSError):  # An earlier write has already reported it.
            self._append(b"")
        with suppress(OSError):
            self._board.close()

    def _line_of(self, row: Mapping[str, float], digits: int) -> bytes:
        cells = (f"{row[name]:.{digits}g}" if name in row else "" for name in self._columns[1:])
        return _csv_line([int(row["step"]), *cells])

    def _append(self, line: bytes) -> None:
        """If a spreadsheet has saved over the file or had locked it, all of it is written again."""
        self._content += line
        with suppress(PermissionError), self._folder.metrics.open("ab") as file:
            if file.tell() == len(self._content) - len(line):
                file.write(line)
                return
        self._rewrite()

    def _rewrite(self) -> None:
        with self._unless_locked(self._folder.metrics):
            write_atomically(self._folder.metrics, bytes(self._content))

    @contextmanager
    def _unless_locked(self, path: Path) -> Iterator[None]:
        """On Windows a file that is open in a spreadsheet can't be written. The run goes on."""
        try:
            yield
        except PermissionError:
            if path not in self._locked:
                self._locked.add(path)
                notice = f"{path} is locked, and is not updated until you close it."
                notice += f" {self._folder.tensorboard} has all the figures."
                logging.getLogger("chinese_ten").warning(printable(notice))

    def _to_board(self, step: int, scalars: Mapping[str, float]) -> None:
        for tag, number in scalars.items():
            self._board.add_scalar(tag, number, step)
        self._board.flush()  # This raises its thread's errors, such as a full disk.


def _csv_line(cells: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue().encode()


def _curve_png(history: History) -> bytes:
    """A panel of margins and one of exploitability, for those that the run has."""
    from matplotlib.figure import Figure

    panels = bool(history.measurements) + bool(history.exploitability)
    figure = Figure(figsize=(7, 1 + 3.2 * panels), dpi=120, layout="constrained")
    column = figure.subplots(panels, sharex=True, squeeze=False)[:, 0]
    top, bottom = column[0], column[-1]
    if names := list(dict.fromkeys(row.against for row in history.measurements)):
        lines = []
        for against in names:
            rows = [row for row in history.measurements if row.against == against]
            steps = [row.step / 1e6 for row in rows]
            lines += top.plot(steps, [row.margin for row in rows], marker="o", markersize=4)
            lows, highs = [row.low for row in rows], [row.high for row in rows]
            top.fill_between(steps, lows, highs, color=lines[-1].get_color(), alpha=0.2, lw=0)
        labels = top.legend(lines, ["-"] * len(lines), title="against").get_texts()
        for label, against in zip(labels, names, strict=True):
            set_label(label, against, longest=40)
        top.axhline(0, color="0.5", linewidth=0.8)
        top.set(ylabel="margin per deal, with its 95% interval")
    if exact := history.exploitability:
        steps = [row.step / 1e6 for row in exact]
        bottom.plot(steps, [row.exploitability for row in exact], "ko-", markersize=4)
        bottom.set(ylabel="exact exploitability, points a deal", ylim=(0, None))
    for axes in column:
        axes.grid(alpha=0.3)
    bottom.set(xlabel="million steps", xlim=(0, None))
    return picture_of(figure)
