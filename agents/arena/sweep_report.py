"""A sweep's verdict, and its files: JSON, CSV, figures and a page."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.observations import Array

from ..evaluation.reports import PICTURE_MARK, picture_of, set_label, write_csv, write_json
from ..storage import require_replaceable
from ..text import distinct, short_names, some_of
from .comparison import Result
from .pages import by_name_or_place, render
from .runs import curve_points

Pictures = list[dict[str, str]]
"""For each game, the page's figures by their captions, as PNG in base 64."""

METRIC_FORMATS = {"margin": "+.2f", "win_share": ".1%", "exploitability": ".3f"}
_LONGEST_NAME = 64
_OUTPUT = re.compile(
    r"curves\.csv|(curves|curves-by-time|exploitability|effects)(-\d+)?\.(png|svg|pdf)"
)
_CURVES_HEADER = re.compile(rb"\W*config\W+seed\W.*seconds\W+margin\W+exploitability")
_PHRASES = {
    "margin": "a margin of {}",
    "win_share": "a win share of {}",
    "exploitability": "an exploitability of {}",
}
_WIDTH = 6.0
_MOST_CONFIGS_WITH_SEED_LINES = 4
"""With more configs, only their means are drawn."""
_MOST_IN_THE_LEGEND = 40
_STYLES = (("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"))
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#333333")


def earlier_outputs(folder: Path) -> list[Path]:
    """The figures and curves that a sweep replaces. Raises if one lacks our mark."""

    def is_ours(file: Path) -> bool:
        if file.suffix == ".csv":
            return bool(_CURVES_HEADER.match(file.read_bytes()))
        # Earlier releases' only figure has no mark.
        return file.name == "curves.png" or PICTURE_MARK.encode() in file.read_bytes()

    files = [file for file in folder.iterdir() if _OUTPUT.fullmatch(file.name)]
    for file in files:
        require_replaceable(file, "figure or table of a sweep", is_ours)
    return files


def write_sweep_reports(
    folder: Path, report: Mapping[str, Any], pictures: Pictures | None = None
) -> Pictures:
    """Given the `pictures` of an earlier call, it writes only the JSON and the page again."""
    write_json(folder / "results.json", report)
    if pictures is None:
        pictures = _write_tables_and_figures(folder, report)
    names = [entry["config"] for entry in report["configs"]]
    runs = (name for table in report.get("cross_play", ()) for name in table["agents"])
    short = short_names(runs, _LONGEST_NAME) | short_names(names, _LONGEST_NAME)
    page = render(
        "sweep.html",
        short,
        verdicts=list(sweep_verdicts(report, short)),
        settings=report["settings"],
        games=[
            _section(report, entries) | {"pictures": own}
            for entries, own in zip(configs_by_game(report), pictures, strict=True)
        ],
        failures=[run for run in report["runs"] if "error" in run],
        effect_cells=effect_cells,
    )
    write_atomically(folder / "report.html", page)
    return pictures


def _write_tables_and_figures(folder: Path, report: Mapping[str, Any]) -> Pictures:
    earlier, stems, pictures = earlier_outputs(folder), set(), Pictures()
    _write_tables(folder, report)
    for number, entries in enumerate(configs_by_game(report), 1):
        pictures.append({})
        for name, caption, figure in _figures(report, entries):
            stems.add(stem := name + f"-{number}" * (number > 1))
            png = _saved(figure, folder / stem)
            pictures[-1] |= {caption: png} if caption else {}
    for file in earlier:
        if file.stem not in stems:  # It is of other runs, and would mislead.
            file.unlink()
    return pictures


def _write_tables(folder: Path, report: Mapping[str, Any]) -> None:
    configs = {entry["config"]: entry for entry in report["configs"]}
    keys = list(dict.fromkeys(key for entry in configs.values() for key in entry["settings"]))
    results, points = [], []
    for run in report["runs"]:
        config = configs[run["config"]]
        low, high = config["ci95"] or (None, None)
        # The column `steps` has the steps trained, so that setting becomes `config_steps`.
        settings = {"config_" * (key == "steps") + key: config["settings"].get(key) for key in keys}
        results.append(
            {name: run.get(name) for name in ("config", "seed", "steps", "margin", "win_rate")}
            | {"config_margin": config["margin"], "config_low": low, "config_high": high}
            | {name: run.get(name) for name in ("error", "seconds", "exploitability", "win_share")}
            | settings
        )
        points += [
            {"config": run["config"], "seed": run["seed"], **settings}
            | {name: point.get(name) for name in ("step", "seconds", "margin", "exploitability")}
            for point in curve_points(run)
        ]
    write_csv(folder / "results.csv", results)
    if points:
        write_csv(folder / "curves.csv", points)


def configs_by_game(report: Mapping[str, Any]) -> list[list[Result]]:
    """Those that have a finished run, best first."""
    by_game: dict[str, list[Result]] = {}
    for entry in report["configs"]:
        if entry["seeds"]:
            by_game.setdefault(repr(_game_of(entry)), []).append(entry)
    return list(by_game.values())


def _game_of(entry: Result) -> list[Any]:
    return [entry.get(name) for name in ("rules", "players", "match", "win_by")]


def game_title(entry: Result) -> str:
    rules, players, match, win_by = _game_of(entry)
    name = rules if isinstance(rules, str) else f"{rules['preset']} with house rules"
    return f"{name}, {players} players" + f", matches of {match} won by {win_by}" * bool(match)


def effects_among(report: Mapping[str, Any], entries: Sequence[Result]) -> list[Result]:
    names = {entry["config"] for entry in entries}
    return [effect for effect in report["effects"] if effect["pairs"][0][0] in names]


def effect_cells(effect: Result) -> list[str]:
    """The setting, the change, its effect, and the interval."""
    form = "+" + METRIC_FORMATS[effect["figure"]].lstrip("+")
    interval = " to ".join(format(end, form) for end in effect["ci95"] or ()) or "-"
    change = f"{effect['instead_of']} to {effect['value']}"
    return [effect["setting"], change, format(effect["effect"], form), interval]


def _section(report: Mapping[str, Any], entries: Sequence[Result]) -> dict[str, Any]:
    """The tables that the page shows of one game."""
    names = [entry["config"] for entry in entries]

    def mean(entry: Result, metric: str) -> float:
        runs = (run for run in report["runs"] if run["config"] == entry["config"])
        return float(np.mean([run[metric] for run in runs if metric in run]))

    tables = (table for table in report.get("cross_play", ()) if names[0] in table["configs"])
    return {
        "title": game_title(entries[0]),
        "configs": [
            {**e, "seconds": mean(e, "seconds"), "steps": mean(e, "steps")} for e in entries
        ],
        "close_to": lambda entry: by_name_or_place(entry["not_separated_from"], names),
        "has_exploitability": any("exploitability" in entry for entry in entries),
        "effects": effects_among(report, entries),
        "cross_play": next(tables, None),
    }


def sweep_verdicts(report: Mapping[str, Any], names: Mapping[str, str]) -> Iterator[str]:
    """One for each game, and one for the configs whose runs failed."""
    games = configs_by_game(report)
    for entries in games:
        yield f"{game_title(entries[0])}: " * (len(games) > 1) + _verdict(entries, names)
    if len(games) > 1:
        yield "Each game is ranked by itself: margins in different games can't be compared."
    failing = [entry for entry in report["configs"] if entry["failed"]]
    if lost := [names[entry["config"]] for entry in failing if not entry["seeds"]]:
        yield f"Not ranked, since every run failed: {some_of(lost)}."
    if hurt := [names[entry["config"]] for entry in failing if entry["seeds"]]:
        yield f"Ranked by fewer seeds, since some runs failed: {some_of(hurt)}."


def _verdict(entries: Sequence[Result], names: Mapping[str, str]) -> str:
    first, best = entries[0], names[entries[0]["config"]]

    def phrase(entry: Result, metric: str) -> str:
        return _PHRASES[metric].format(format(entry[metric], METRIC_FORMATS[metric]))

    score = phrase(first, first["ranked_by"])
    if len(entries) == 1:
        return f"{best} has {score}."
    close = [entry for entry in entries if entry["config"] in first["not_separated_from"]]
    if close and min(entry["seeds"] for entry in (first, close[0])) < 2:
        verdict = f"{best} is first, with {score}, but one seed can't tell if the gap is real."
    elif close:
        rivals = some_of([names[entry["config"]] for entry in close], 3)
        verdict = (
            f"No clear winner: {best} is first, with {score}, but the gap to {rivals} may be "
            "luck. More seeds would tell."
        )
    else:
        second = names[entries[1]["config"]]
        verdict = f"{best} is best, with {score}, and its lead on {second} is real at 95%."
    other = max(entries, key=lambda entry: entry["margin"])
    if other is not first:
        verdict += f" By margin, {names[other['config']]} is first, with {other['margin']:+.2f}."
    return verdict


def _figures(
    report: Mapping[str, Any], entries: Sequence[Result]
) -> Iterator[tuple[str, str | None, Any]]:
    """One game's figures, as (file name, caption, figure). Without a caption it is on no page."""
    names = [entry["config"] for entry in entries]
    by_step = _curves(report, names, "step", "margin", unit=1e6)
    yield "curves", None, curves_figure(by_step, "million steps", _label(report, "margin"))
    for metric, stem in ("exploitability", "exploitability"), ("margin", "curves-by-time"):
        if curves := _curves(report, names, "seconds", metric):
            label = _label(report, metric)
            yield stem, f"{label}, by time", curves_figure(curves, "seconds of training", label)
    if effects := effects_among(report, entries):
        labels = [": ".join(effect_cells(effect)[:2]) for effect in effects]
        rows = dict(zip(short_names(distinct(labels), 40).values(), effects, strict=True))
        label = f"change in {_label(report, effects[0]['figure'])}"
        yield "effects", "each setting's effect", effects_figure(rows, label)


def _saved(figure: Any, stem: Path) -> str:
    """Writes it in each format, and returns its PNG for the page."""
    write_atomically(stem.with_suffix(".png"), png := picture_of(figure))
    figure.set_layout_engine("none")  # Laying it out again would take longer than drawing it.
    for kind in ("svg", "pdf"):
        write_atomically(stem.with_suffix(f".{kind}"), picture_of(figure, kind))
    return base64.b64encode(png).decode()


def _curves(
    report: Mapping[str, Any], configs: Sequence[str], x: str, y: str, unit: float = 1
) -> dict[str, list[Array]]:
    curves: dict[str, list[Array]] = {name: [] for name in configs}
    for run in report["runs"]:
        points = [(point[x] / unit, point[y]) for point in curve_points(run) if y in point]
        if points and run["config"] in curves:
            curves[run["config"]].append(np.array(points).T)
    return {name: seeds for name, seeds in curves.items() if seeds}


def _label(report: Mapping[str, Any], metric: str) -> str:
    if metric == "exploitability":
        return "exact exploitability, points a deal"
    name = "margin per deal" if metric == "margin" else "win share"
    return f"{name} against {report['settings']['against'][-40:]}"


def curves_figure(curves: Mapping[str, Sequence[Array]], xlabel: str, ylabel: str) -> Any:
    """Learning curves. `curves[name]` has an array for each seed, whose two rows are x and y.

    The gain over the untrained network dwarfs the gaps between configs. So a small panel has the
    whole of each curve, and a large one has the same curves close up.
    """
    from matplotlib.figure import Figure

    short = short_names(curves, _LONGEST_NAME)
    listed = list(short.values())[:_MOST_IN_THE_LEGEND]
    columns = min(max(72 // (max(map(len, listed)) + 8), 1), 4)
    height = 4.6 + 0.2 * -(-len(listed) // columns)
    figure = Figure(figsize=(_WIDTH, height), dpi=120, layout="constrained")
    whole, close = figure.subplots(2, sharex=True, height_ratios=(1, 3))
    lines, late_values = [], []
    for place, seeds in enumerate(curves.values()):
        dashes, marker = _STYLES[place // len(_COLOURS) % len(_STYLES)]
        colour = _COLOURS[place % len(_COLOURS)]
        # Seeds are measured at slightly different points: use those of the shortest run.
        points = min((curve[0] for curve in seeds), key=lambda xs: xs[-1])
        by_seed = np.array([np.interp(points, *curve) for curve in seeds])
        means = by_seed.mean(axis=0)
        whole.plot(points, means, color=colour, linestyle=dashes, linewidth=1)
        lines += close.plot(points, means, color=colour, linestyle=dashes, marker=marker, ms=4)
        shown = by_seed if len(curves) <= _MOST_CONFIGS_WITH_SEED_LINES else means[None]
        close.plot(points, shown.T, color=colour, alpha=0.35, linewidth=0.7)
        late_values += shown[:, points >= points[-1] / 3].ravel().tolist()
    room = 0.15 * np.ptp(late_values) or 0.5
    close.set(
        xlim=(0, None), ylim=(min(late_values) - room, max(late_values) + room), xlabel=xlabel
    )
    seeds_too = "; thin lines are single seeds" * (len(curves) <= _MOST_CONFIGS_WITH_SEED_LINES)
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
