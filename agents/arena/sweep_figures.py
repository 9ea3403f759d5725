"""A sweep's figures, in Matplotlib: learning curves, and the settings' effects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from chinese_ten_env.core.observations import Array

from ..evaluation.reports import set_label
from ..text import short_names

_WIDTH = 6.0
_MOST_WITH_SEEDS = 4
"""With more configs, only their means are drawn."""
_MOST_IN_THE_LEGEND = 40
_STYLES = (("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"))
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#333333")


def curves_figure(curves: Mapping[str, Sequence[Array]], xlabel: str, ylabel: str) -> Any:
    """From each name's curves, one [x or y, point] for each seed.

    The gain on the untrained network dwarfs the gaps between configs. So a small panel has the
    whole of each curve, and a large one has the same curves close up.
    """
    from matplotlib.figure import Figure

    short = short_names(curves, 64)
    listed = list(short.values())[:_MOST_IN_THE_LEGEND]
    columns = min(max(72 // (max(map(len, listed)) + 8), 1), 4)
    height = 4.6 + 0.2 * -(-len(listed) // columns)
    figure = Figure(figsize=(_WIDTH, height), dpi=120, layout="constrained")
    whole, close = figure.subplots(2, sharex=True, height_ratios=(1, 3))
    lines, later = [], []
    for place, seeds in enumerate(curves.values()):
        dashes, marker = _STYLES[place // len(_COLOURS) % len(_STYLES)]
        colour = _COLOURS[place % len(_COLOURS)]
        # Seeds are measured at slightly different points: use those of the shortest run.
        points = min((curve[0] for curve in seeds), key=lambda xs: xs[-1])
        by_seed = np.array([np.interp(points, *curve) for curve in seeds])
        means = by_seed.mean(axis=0)
        whole.plot(points, means, color=colour, linestyle=dashes, linewidth=1)
        lines += close.plot(points, means, color=colour, linestyle=dashes, marker=marker, ms=4)
        shown = by_seed if len(curves) <= _MOST_WITH_SEEDS else means[None]
        close.plot(points, shown.T, color=colour, alpha=0.35, linewidth=0.7)
        later += shown[:, points >= points[-1] / 3].ravel().tolist()
    room = 0.15 * np.ptp(later) or 0.5
    close.set(xlim=(0, None), ylim=(min(later) - room, max(later) + room), xlabel=xlabel)
    seeds_too = "; thin lines are single seeds" * (len(curves) <= _MOST_WITH_SEEDS)
    whole.set_title("From the start", size=10)
    close.set_title(f"Close up: means over the seeds{seeds_too}", size=10)
    set_label(figure.supylabel("", size=10), ylabel)
    blanks = ["-"] * len(listed)
    legend = figure.legend(
        lines[: len(listed)], blanks, loc="outside lower center", ncols=columns, fontsize=9
    )
    for label, text in zip(legend.get_texts(), listed, strict=True):
        set_label(label, text)
    for axes in (whole, close):
        axes.grid(alpha=0.3)
    return figure


def effects_figure(effects: Mapping[str, Mapping[str, Any]], xlabel: str) -> Any:
    """A forest plot of effects, by their labels."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(_WIDTH, 1.1 + 0.4 * len(effects)), dpi=120, layout="constrained")
    axes = figure.subplots()
    for row, effect in enumerate(effects.values()):
        axes.plot(effect["ci95"] or [], [row] * 2 * bool(effect["ci95"]), color=_COLOURS[0])
        axes.plot(effect["effect"], row, "o", color=_COLOURS[0])
    axes.axvline(0, color="0.4", linewidth=0.8)
    axes.set_ylim(len(effects) - 0.5, -0.5)
    axes.set_yticks(range(len(effects)))
    # Tick labels take their text from the formatter, and only their style from the labels.
    labels = axes.get_yticklabels()
    for label, text in zip(labels, effects, strict=True):
        set_label(label, text)
    axes.set_yticklabels([label.get_text() for label in labels], size=9)
    axes.grid(axis="x", alpha=0.3)
    set_label(figure.supxlabel("", size=10), xlabel)
    figure.suptitle("Each setting's effect, with its 95% interval across seeds", size=10)
    return figure
