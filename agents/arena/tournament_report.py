"""A tournament's three files: JSON, CSV and a page."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env.core.files import write_atomically

from ..evaluation.reports import write_csv, write_json
from ..text import short_names, some_of
from .pages import by_name_or_place, render, scale

Entry = Mapping[str, Any]

_LONGEST_NAME = 28
_NASH_ROUNDING = 0.005
_MOST_IN_FULL = 32
"""More agents get a cross table without intervals."""


def write_tournament_reports(folder: Path, results: Mapping[str, Any]) -> None:
    write_json(folder / "results.json", results)
    ladder = {entry["agent"]: entry for entry in results["ladder"]}
    write_csv(folder / "results.csv", (_csv_row(p, ladder[p["agent"]]) for p in results["pairs"]))
    write_atomically(folder / "report.html", page(results))


def _csv_row(pair: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **{name: pair[name] for name in ("agent", "against", "games", "margin")},
        **dict(zip(("margin_low", "margin_high"), pair["ci95"], strict=True)),
        **{name: pair[name] for name in ("separated", "win_rate", "tie_rate")},
        "rating": entry["rating"],
        **dict(zip(("rating_low", "rating_high"), entry["ci95"], strict=True)),
        "nash_average": entry["nash_average"],
    }


def page(results: Mapping[str, Any]) -> str:
    ladder = {entry["agent"]: entry for entry in results["ladder"]}
    cells = {(pair["agent"], pair["against"]): pair for pair in results["pairs"]}
    runs = results.get("snapshots", {})
    order = list(
        dict.fromkeys([*(each["agent"] for run in runs.values() for each in run), *ladder])
    )
    short = short_names([*ladder, *runs], _LONGEST_NAME)
    compact = len(order) > _MOST_IN_FULL and [
        [cells[row, column]["margin"] if row != column else 0 for column in order] for row in order
    ]
    return render(
        "tournament.html",
        short,
        verdict=tournament_verdict(results, short),
        shows_nash=nash_differs(results),
        upsets=upsets(results),
        places={name: place for place, name in enumerate(ladder, 1)},
        **results,
        cells=cells,
        order=order,
        close_to=lambda entry: by_name_or_place(entry["not_separated_from"], list(ladder)),
        compact=compact,
        charts=[_chart(run, snapshots, ladder) for run, snapshots in runs.items()],
        widest=max(abs(pair["margin"]) for pair in results["pairs"]),
        along=scale([end for entry in ladder.values() for end in entry["ci95"]]),
    )


def _chart(
    run: str, snapshots: Sequence[Mapping[str, Any]], ladder: Mapping[str, Any]
) -> dict[str, Any]:
    """A run's ratings by step, in the coordinates of the page's drawing."""
    steps = [snapshot["step"] for snapshot in snapshots]
    entries = [ladder[snapshot["agent"]] for snapshot in snapshots]
    ratings = np.array([[entry["rating"], *entry["ci95"]] for entry in entries]).T
    xs = np.interp(steps, [steps[0], steps[-1]], [50, 390])
    ys = np.interp(ratings, [ratings.min(), ratings.max()], [200, 10])
    line, lows, highs = ([f"{x:.1f},{y:.1f}" for x, y in zip(xs, row, strict=True)] for row in ys)
    return {
        "run": run,
        "first": steps[0],
        "last": steps[-1],
        "line": " ".join(line),
        "band": " ".join(lows + highs[::-1]),
        "levels": np.linspace((200, ratings.min()), (10, ratings.max()), 5).tolist(),
    }


def tournament_verdict(results: Mapping[str, Any], names: Mapping[str, str]) -> str:
    """Who is first by rating, whether the gap is real, and where its own games say otherwise."""
    first, second = results["ladder"][:2]
    best, next_best = names[first["agent"]], names[second["agent"]]
    lead = f"{first['rating'] - second['rating']:.2f} points a deal ahead of {next_best}"
    beaten_by = [pair for pair in upsets(results) if pair["against"] == first["agent"]]
    losses = some_of([f"{names[p['agent']]} (by {p['margin']:.2f})" for p in beaten_by], 3)
    if close := [names[name] for name in first["not_separated_from"]]:
        return (
            f"No clear winner: {best} is first, {lead}, but the gap to {some_of(close, 3)} may be "
            "luck. More deals would tell."
        ) + f" It loses its own games against {losses}." * bool(losses)
    rated = f"{best} has the highest rating, {lead}, but"
    if losses:
        return f"{rated} it loses its own games against {losses}. It gains more from the others."
    own_games = (pair for pair in results["pairs"] if pair["agent"] == first["agent"])
    if level := [names[pair["against"]] for pair in own_games if pair["ci95"][0] <= 0]:
        return f"{rated} its own games don't show that it beats {some_of(level, 3)}."
    return f"{best} is best, {lead}, and the gap is real at 95%."


def upsets(results: Mapping[str, Any]) -> list[Entry]:
    """The pairs whose own games clearly favour the one that is lower on the ladder."""
    places = {entry["agent"]: place for place, entry in enumerate(results["ladder"])}
    return [
        pair
        for pair in results["pairs"]
        if pair["separated"]
        and pair["margin"] > 0
        and places[pair["agent"]] > places[pair["against"]]
    ]


def nash_differs(results: Mapping[str, Any]) -> bool:
    """Whether the Nash average denies a real lead in the ratings, or sides with an upset."""
    upset = {(pair["against"], pair["agent"]) for pair in upsets(results)}
    return any(
        lower["nash_average"] > upper["nash_average"] - _NASH_ROUNDING
        and (
            lower["agent"] not in upper["not_separated_from"]
            or (upper["agent"], lower["agent"]) in upset
        )
        for upper, lower in combinations(results["ladder"], 2)
    )
