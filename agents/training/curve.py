"""The learning curve of one run."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from chinese_ten_env.core.files import write_atomically

from ..evaluation.reports import png_of, set_label
from .monitor import Exploitability, Measurement


def plot_curve(
    path: Path, measurements: Sequence[Measurement], exact: Sequence[Exploitability]
) -> None:
    from matplotlib.figure import Figure

    panels = [partial(_draw_margins, measurements)] * bool(measurements)
    panels += [partial(_draw_exploitability, exact)] * bool(exact)
    figure = Figure(figsize=(7, 1 + 3.2 * len(panels)), dpi=120, layout="constrained")
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for draw, axes in zip(panels, column, strict=True):
        draw(axes)
        axes.grid(alpha=0.3)
    column[-1].set_xlim(left=0)
    column[-1].set_xlabel("million steps")
    write_atomically(path, png_of(figure))


def _draw_margins(measurements: Sequence[Measurement], axes: Any) -> None:
    axes.axhline(0, color="0.5", linewidth=0.8)
    lines = {}
    for against in dict.fromkeys(row.against for row in measurements):
        rows = [row for row in measurements if row.against == against]
        steps = [row.step / 1e6 for row in rows]
        (line,) = axes.plot(steps, [row.margin for row in rows], marker="o", markersize=4)
        lows, highs = [row.low for row in rows], [row.high for row in rows]
        axes.fill_between(steps, lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)
        lines[line] = against
    labels = axes.legend(lines.keys(), ["-"] * len(lines), title="against").get_texts()
    for label, against in zip(labels, lines.values(), strict=True):
        set_label(label, against, longest=40)
    axes.set(ylabel="margin per deal, with its 95% interval")


def _draw_exploitability(rows: Sequence[Exploitability], axes: Any) -> None:
    axes.plot(
        [row.step / 1e6 for row in rows], [row.exploitability for row in rows], "ko-", markersize=4
    )
    axes.set(ylabel="exact exploitability, points a deal", ylim=(0, None))
