"""A sweep's verdict, and its files: JSON, CSV, figures and a page."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.observations import Array

from ..evaluation.reports import PICTURE_MARK, picture_of, write_csv, write_json
from ..storage import require_replaceable
from ..text import distinct, short_names, some_of
from .comparison import Result
from .pages import by_name_or_place, render
from .runs import curve_points
from .sweep_figures import curves_figure, effects_figure

FIGURE_FORMATS = {"margin": "+.2f", "win_share": ".1%", "exploitability": ".3f"}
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


def earlier_outputs(folder: Path) -> list[Path]:
    """The figures and curves that a sweep replaces. A user's own file of such a name is refused."""

    def is_ours(file: Path) -> bool:
        if file.suffix == ".csv":
            return bool(_CURVES_HEADER.match(file.read_bytes()))
        # Earlier releases' only figure has no mark.
        return file.name == "curves.png" or PICTURE_MARK.encode() in file.read_bytes()

    files = [file for file in folder.iterdir() if _OUTPUT.fullmatch(file.name)]
    for file in files:
        require_replaceable(file, "figure or table of a sweep", is_ours)
    return files


def write_sweep_reports(folder: Path, report: Mapping[str, Any]) -> None:
    write_json(folder / "results.json", report)
    for file in earlier_outputs(folder):  # Some may not be written again, and would mislead.
        file.unlink()
    _write_tables(folder, report)
    names = [entry["config"] for entry in report["configs"]]
    runs = (name for table in report.get("cross_play", ()) for name in table["agents"])
    short = short_names(runs, _LONGEST_NAME) | short_names(names, _LONGEST_NAME)
    games = [
        _section(report, entries, folder, f"-{number}" * (number > 1))
        for number, entries in enumerate(configs_by_game(report), 1)
    ]
    page = render(
        "sweep.html",
        short,
        verdicts=list(sweep_verdicts(report, short)),
        settings=report["settings"],
        games=games,
        failures=[run for run in report["runs"] if "error" in run],
        effect_cells=effect_cells,
    )
    write_atomically(folder / "report.html", page)


def _write_tables(folder: Path, report: Mapping[str, Any]) -> None:
    configs = {entry["config"]: entry for entry in report["configs"]}
    keys = list(dict.fromkeys(key for entry in configs.values() for key in entry["settings"]))
    results, points = [], []
    for run in report["runs"]:
        config = configs[run["config"]]
        low, high = config["ci95"] or (None, None)
        # The column `steps` has those that the run made.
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


def _label(report: Mapping[str, Any], figure: str) -> str:
    if figure == "exploitability":
        return "exact exploitability, points a deal"
    name = "margin per deal" if figure == "margin" else "win share"
    return f"{name} against {report['settings']['against'][-40:]}"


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
    form = "+" + FIGURE_FORMATS[effect["figure"]].lstrip("+")
    interval = " to ".join(format(end, form) for end in effect["ci95"] or ()) or "-"
    change = f"{effect['instead_of']} to {effect['value']}"
    return [effect["setting"], change, format(effect["effect"], form), interval]


def _section(
    report: Mapping[str, Any], entries: Sequence[Result], folder: Path, suffix: str
) -> dict[str, Any]:
    """All that the page shows of one game. It writes the game's figures too."""
    names, pictures = [entry["config"] for entry in entries], {}
    by_step = _curves(report, names, "step", "margin", unit=1e6)
    drawn = curves_figure(by_step, "million steps", _label(report, "margin"))
    _saved(drawn, folder / f"curves{suffix}")
    for figure, stem in ("exploitability", "exploitability"), ("margin", "curves-by-time"):
        if curves := _curves(report, names, "seconds", figure):
            drawn = curves_figure(curves, "seconds of training", _label(report, figure))
            pictures[f"{_label(report, figure)}, by time"] = _saved(drawn, folder / (stem + suffix))
    if effects := effects_among(report, entries):
        labels = [": ".join(effect_cells(effect)[:2]) for effect in effects]
        rows = dict(zip(short_names(distinct(labels), 40).values(), effects, strict=True))
        drawn = effects_figure(rows, f"change in {_label(report, effects[0]['figure'])}")
        pictures["each setting's effect"] = _saved(drawn, folder / f"effects{suffix}")

    def mean(entry: Result, figure: str) -> float:
        runs = (run for run in report["runs"] if run["config"] == entry["config"])
        return float(np.mean([run[figure] for run in runs if figure in run]))

    tables = (table for table in report.get("cross_play", ()) if names[0] in table["configs"])
    return {
        "title": game_title(entries[0]),
        "configs": [
            {**e, "seconds": mean(e, "seconds"), "steps": mean(e, "steps")} for e in entries
        ],
        "close_to": lambda entry: by_name_or_place(entry["not_separated_from"], names),
        "is_exact": any("exploitability" in entry for entry in entries),
        "effects": effects,
        "pictures": pictures,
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

    def phrase(entry: Result, figure: str) -> str:
        return _PHRASES[figure].format(format(entry[figure], FIGURE_FORMATS[figure]))

    figure = phrase(first, first["ranked_by"])
    if len(entries) == 1:
        return f"{best} has {figure}."
    close = [entry for entry in entries if entry["config"] in first["not_separated_from"]]
    if close and min(entry["seeds"] for entry in (first, close[0])) < 2:
        verdict = f"{best} is first, with {figure}, but one seed can't tell if the gap is real."
    elif close:
        rivals = some_of([names[entry["config"]] for entry in close], 3)
        verdict = (
            f"No clear winner: {best} is first, with {figure}, but the gap to {rivals} may be "
            "luck. More seeds would tell."
        )
    else:
        second = names[entries[1]["config"]]
        verdict = f"{best} is best, with {figure}, and its lead on {second} is real at 95%."
    other = max(entries, key=lambda entry: entry["margin"])
    if other is not first:
        verdict += f" By margin, {names[other['config']]} is first, with {other['margin']:+.2f}."
    return verdict
