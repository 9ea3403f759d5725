"""Learning curves across seeds, as a picture."""

from collections.abc import Mapping, Sequence

import numpy as np

from chinese_ten_env.core.observations import Array

from ..evaluation.plots import png_of, set_label
from ..text import short_names
from .across_seeds import seeds_interval


def curves_picture(
    curves: Mapping[str, Sequence[Array]],
    xlabel: str,
    ylabel: str,
    *,
    size: tuple[float, float] = (8, 4.8),
    logarithmic: bool = False,
) -> bytes:
    """A PNG of each name's curves, one [x or y, point] for each seed."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    figure = Figure(figsize=size, dpi=120, layout="constrained")
    axes = figure.subplots()
    lines, bands, short = {}, [], short_names(curves, 40)
    for place, (name, seeds) in enumerate(curves.items()):
        colour, dashes = f"C{place % 10}", ("-", "--", ":", "-.")[place // 10 % 4]
        for curve in seeds:
            axes.plot(*curve, color=colour, alpha=0.35, linewidth=0.7, marker=".", markersize=3)
        # Seeds are measured at slightly different points: use those of the shortest run.
        points = min((curve[0] for curve in seeds), key=lambda xs: xs[-1])
        by_seed = np.array([np.interp(points, *curve) for curve in seeds])
        (line,) = axes.plot(points, by_seed.mean(0), "o", color=colour, linestyle=dashes, ms=4)
        if len(seeds) > 1:
            bands.append((points, seeds_interval(by_seed), colour))
        lines[line] = f"{short[name]} ({len(seeds)} seed{'s' * (len(seeds) > 1)})"
    if logarithmic:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    # The lines set the scale. With few seeds a band can be many times as tall.
    axes.margins(y=0.15)
    axes.set(xlim=(0, axes.get_xlim()[1]), ylim=axes.get_ylim(), xlabel=xlabel)
    for points, (low, high), colour in bands:
        axes.fill_between(points, low, high, color=colour, alpha=0.15, linewidth=0)
    set_label(axes.yaxis.label, ylabel)
    axes.set_title("Mean and 95% interval across seeds; thin lines are single seeds", size=10)
    labels = axes.legend(lines.keys(), ["-"] * len(lines), fontsize=9).get_texts()
    for label, text in zip(labels, lines.values(), strict=True):
        set_label(label, text)
    axes.grid(alpha=0.3)
    return png_of(figure)
