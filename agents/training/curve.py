"""The learning curve of one run."""

import io
from collections.abc import Sequence
from pathlib import Path

from chinese_ten_env.core.files import write_atomically

from .monitor import Measurement


def plot_curve(path: Path, measurements: Sequence[Measurement]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), dpi=120, layout="constrained")
    axes = figure.subplots()
    axes.axhline(0, color="0.5", linewidth=0.8)
    lines = {}
    for against in dict.fromkeys(row.against for row in measurements):
        rows = [row for row in measurements if row.against == against]
        steps = [row.step / 1e6 for row in rows]
        (line,) = axes.plot(steps, [row.margin for row in rows], marker="o", markersize=4)
        lows, highs = [row.low for row in rows], [row.high for row in rows]
        axes.fill_between(steps, lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)
        lines[line] = against if len(against) <= 40 else "…" + against[-39:]
    for label in axes.legend(lines.keys(), lines.values(), title="against").get_texts():
        label.set_parse_math(False)
    axes.set(xlabel="million steps", ylabel="margin per deal, with its 95% interval")
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    write_atomically(path, picture.getvalue())
