"""`chinese-ten tournament`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ..text import duration, printable, some_of
from ..ui.console import add_row, console, interval_text, plain_table
from .options import (
    AGENT_HELP,
    AllCores,
    AutoCapture,
    JsonFile,
    Match,
    Only,
    Players,
    Ray,
    Record,
    RemoveLuck,
    RulesName,
    Seed,
    TimeLimit,
    WinBy,
    json_output,
    playing,
    worker_count,
)


def command(
    agents: Annotated[
        list[str],
        typer.Argument(metavar="AGENT...", help=f"{AGENT_HELP} RUN/snapshots enters all of them."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Write the reports here, and go on from what is already played."
        ),
    ] = None,
    players: Players = None,
    rules: RulesName = None,
    deals: Annotated[int, typer.Option(metavar="N", help="Deals for each pairing.")] = 10_000,
    seed: Seed = 0,
    mixed: Annotated[
        bool,
        typer.Option(
            "--mixed", help="Seat different agents together, not one among copies of another."
        ),
    ] = False,
    match: Match = 1,
    win_by: WinBy = "points",
    auto_capture: AutoCapture = False,
    remove_luck: RemoveLuck = False,
    time_limit: TimeLimit = None,
    workers: AllCores = None,
    ray: Ray = None,
    record: Record = None,
    only: Only = None,
    json_file: JsonFile = None,
) -> None:
    """Rate agents by a round robin on common duplicate deals.

    Example: chinese-ten tournament greedy counter mine.py:hoarder --out arena/first
    """
    from ..arena.tournament import tournament

    write_json = json_output(json_file, "tournament", record)
    with playing(only, out) as progress:
        results = tournament(
            agents,
            players=players,
            rules=rules,
            deals=deals,
            seed=seed,
            mixed=mixed,
            match=match,
            win_by=win_by,
            auto_capture=auto_capture,
            remove_luck=remove_luck,
            time_limit=time_limit,
            only=only,
            workers=worker_count(workers, ray),
            ray=ray,
            out=out,
            record=record,
            progress=progress,
        )
    if only is None:
        _show(results)
        write_json(results)
        if out:
            console().print(printable(f"Report: {out / 'report.html'}"), soft_wrap=True)


def _show(results: Mapping[str, Any]) -> None:
    from ..arena.tournament_report import nash_differs, tournament_verdict, upsets

    ladder, out = results["ladder"], console()
    nash = ["nash_average"] * nash_differs(results)
    figures = ["rating", "95% interval", *["Nash"] * len(nash), "wins", "ties", "a move"]
    table = plain_table(["agent"], figures, "Ratings in points per deal")
    for entry in ladder:
        add_row(
            table,
            entry["agent"],
            f"{entry['rating']:+.2f}",
            interval_text(entry["ci95"]),
            *(f"{entry[name]:+.2f}" for name in nash),
            f"{entry['win_rate']:.1%}",
            f"{entry['tie_rate']:.1%}",
            duration(results["seconds_per_move"][entry["agent"]]),
        )
    if nash:
        table.caption_justify = "left"
        table.caption = "Nash is the margin against the mixture of these agents that none beats."
    out.print(table)
    names = {entry["agent"]: entry["agent"] for entry in ladder}
    out.print(printable(tournament_verdict(results, names)), soft_wrap=True)
    if others := [p for p in upsets(results) if p["against"] != ladder[0]["agent"]]:
        wins = [f"{p['agent']} beats {p['against']} by {p['margin']:.2f}" for p in others]
        line = f"Against the ratings' order, in their own games: {some_of(wins, 3)}."
        out.print(printable(line), soft_wrap=True)
    for place, entry in enumerate(ladder):
        below = [other["agent"] for other in ladder[place:]]
        if close := [name for name in entry["not_separated_from"] if name in below]:
            out.print(printable(f"Not separated: {entry['agent']} from {some_of(close)}"))
