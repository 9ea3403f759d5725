"""A sweep's files: JSON, CSV, the curves and a page."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.observations import Array

from ..evaluation.reports import png_of, set_label, write_csv, write_json
from ..text import short_names, some_of
from .comparison import Result, seeds_interval
from .pages import LONGEST_NAME, render

_ON_A_PAGE = (6, 4.2)


def write_sweep_reports(folder: Path, report: Mapping[str, Any]) -> None:
    write_json(folder / "results.json", report)
    configs = {entry["config"]: entry for entry in report["configs"]}
    write_csv(folder / "results.csv", (_row(run, configs[run["config"]]) for run in report["runs"]))
    if by_step := _curves(report, list(configs), "curve", "step", "margin", unit=1e6):
        picture = curves_picture(by_step, "million steps", _margin_label(report))
        write_atomically(folder / "curves.png", picture)
    write_atomically(folder / "report.html", _page(report))


def _row(run: Result, config: Result) -> dict[str, Any]:
    low, high = config["ci95"] or (None, None)
    return {
        **{name: run.get(name) for name in ("config", "seed", "steps", "margin", "win_rate")},
        **{"config_margin": config["margin"], "config_low": low, "config_high": high},
        **{name: run.get(name) for name in ("error", "seconds", "exploitability", "win_share")},
    }


def _curves(
    report: Mapping[str, Any], configs: Sequence[str], key: str, x: str, y: str, unit: float = 1
) -> dict[str, list[Array]]:
    curves: dict[str, list[Array]] = {}
    for run in report["runs"]:
        if run["config"] in configs and key in run:
            points = [(point[x] / unit, point[y]) for point in run[key]]
            curves.setdefault(run["config"], []).append(np.array(points).T)
    return curves


def _margin_label(report: Mapping[str, Any]) -> str:
    return f"margin per deal against {report['settings']['against'][-40:]}"


def _page(report: Mapping[str, Any]) -> str:
    by_game: dict[str, list[Result]] = {}
    for entry in report["configs"]:
        if entry["seeds"]:
            game = [entry.get(name) for name in ("players", "rules", "match", "win_by")]
            by_game.setdefault(repr(game), []).append(entry)
    runs = (name for table in report.get("cross_play", ()) for name in table["agents"])
    short = short_names([entry["config"] for entry in report["configs"]], LONGEST_NAME)
    short = short_names(runs, LONGEST_NAME) | short
    games = [
        _section(report, entries) | {"verdict": sweep_verdict(entries, short)}
        for entries in by_game.values()
    ]
    failures = [run for run in report["runs"] if "error" in run]
    return render("sweep.html", short, settings=report["settings"], games=games, failures=failures)


def _section(report: Mapping[str, Any], entries: Sequence[Result]) -> dict[str, Any]:
    """All that the page shows of one game."""
    names = [entry["config"] for entry in entries]
    pictures = {}
    if exact := _curves(report, names, "exploitability_curve", "seconds", "exploitability"):
        label = "exact exploitability, points a deal"
        positive = all(curve[1].min() > 0 for seeds in exact.values() for curve in seeds)
        pictures[label] = curves_picture(
            exact, "seconds of training", label, size=_ON_A_PAGE, logarithmic=positive
        )
        entries = sorted(entries, key=lambda entry: entry.get("exploitability", np.inf))
    margins, label = _curves(report, names, "curve", "seconds", "margin"), _margin_label(report)
    pictures[label] = curves_picture(margins, "seconds of training", label, size=_ON_A_PAGE)

    def mean(entry: Result, figure: str) -> float:
        runs = (run for run in report["runs"] if run["config"] == entry["config"])
        return float(np.mean([run[figure] for run in runs if figure in run]))

    tables = (table for table in report.get("cross_play", ()) if names[0] in table["configs"])
    return {
        "configs": [
            {**e, "seconds": mean(e, "seconds"), "steps": mean(e, "steps")} for e in entries
        ],
        "is_exact": bool(exact),
        "pictures": {label: base64.b64encode(png).decode() for label, png in pictures.items()},
        "cross_play": next(tables, None),
    }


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


def sweep_verdict(entries: Sequence[Result], names: Mapping[str, str]) -> str:
    """Of one game's configs, best first."""
    first, best = entries[0], names[entries[0]["config"]]
    by_wins = "win_share" in first
    figure = (
        f"a win share of {first['win_share']:.1%}"
        if by_wins
        else f"a margin of {first['margin']:+.2f}"
    )
    if len(entries) == 1:
        return f"{best} has {figure}."
    if min(entry["seeds"] for entry in entries) < 2:
        return f"{best} is first, with {figure}, but one seed can't tell whether the gap is real."
    if close := [names[name] for name in first["not_separated_from"]]:
        return (
            f"No clear winner: {best} is first, with {figure}, but the gap to {some_of(close, 3)} "
            "may be luck. More seeds would tell."
        )
    second = names[entries[1]["config"]]
    return f"{best} is best, with {figure}, and its lead on {second} is real at 95%."
