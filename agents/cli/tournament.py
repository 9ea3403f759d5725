"""`chinese-ten tournament`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ..ui.console import console, printable, progress_bar
from ..ui.results import add_row, interval_text, plain_table
from .options import AGENT_HELP, Players, RulesName, Seed
from .playing import (
    AllCores,
    AutoCapture,
    Only,
    Ray,
    Record,
    RemoveLuck,
    add_bar,
    play_only,
    resumable,
    worker_count,
)


def command(
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help=AGENT_HELP)],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Write the reports here, and go on from what is already played."
        ),
    ] = None,
    players: Players = 2,
    rules: RulesName = "standard",
    deals: Annotated[int, typer.Option(metavar="N", help="Deals for each pairing.")] = 10_000,
    seed: Seed = 0,
    mixed: Annotated[
        bool,
        typer.Option(
            "--mixed", help="Seat different agents together, not one among copies of another."
        ),
    ] = False,
    match: Annotated[int, typer.Option(metavar="N", help="Play matches of N deals.")] = 1,
    win_by: Annotated[
        str, typer.Option(metavar="points|deals", help="What wins a match.")
    ] = "points",
    auto_capture: AutoCapture = False,
    remove_luck: RemoveLuck = False,
    workers: AllCores = None,
    ray: Ray = None,
    record: Record = None,
    only: Only = None,
) -> None:
    """Rate agents by a round robin on common duplicate deals.

    Example: chinese-ten tournament greedy counter mine.py:hoarder --out arena/first
    """
    from ..arena.schedule import Settings, enter_all, round_robin
    from ..arena.tournament import Tournament
    from ..evaluation.duplicate import conditions_of

    conditions = conditions_of(players, rules, seed, auto_capture, remove_luck, match)
    settings = Settings(conditions, deals, mixed, win_by)
    entrants = enter_all(agents, conditions.rules)
    pairings = round_robin(entrants, settings, rules)
    if only is not None:
        return play_only(only, pairings, conditions)
    count = worker_count(workers, ray)
    with resumable(out), progress_bar() as bar:
        progress = add_bar(bar, f"{len(pairings)} pairing{'s' * (len(pairings) > 1)}")
        results = Tournament(entrants, pairings, settings).run(count, ray, out, record, progress)
    _show(results)
    if out:
        console().print(printable(f"Report: {out / 'report.html'}"), soft_wrap=True)


def _show(results: Mapping[str, Any]) -> None:
    from ..arena.report import duration

    ladder, out = results["ladder"], console()
    figures = ["rating", "95% interval", "wins", "ties", "a move"]
    table = plain_table(["agent"], figures, "Ratings in points per deal")
    for entry in ladder:
        add_row(
            table,
            entry["agent"],
            f"{entry['rating']:+.2f}",
            interval_text(entry["ci95"]),
            f"{entry['win_rate']:.1%}",
            f"{entry['tie_rate']:.1%}",
            duration(results["seconds_per_move"][entry["agent"]]),
        )
    out.print(table)
    for place, entry in enumerate(ladder):
        below = [other["agent"] for other in ladder[place:]]
        if close := [name for name in entry["not_separated_from"] if name in below]:
            out.print(printable(f"Not separated: {entry['agent']} from {', '.join(close)}"))
