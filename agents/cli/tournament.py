"""`chinese-ten tournament`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ..text import printable
from ..ui.console import console, progress_bar
from ..ui.results import add_row, interval_text, plain_table
from .options import AGENT_HELP, Match, Players, RulesName, Seed, WinBy
from .playing import (
    AllCores,
    AutoCapture,
    Only,
    Ray,
    Record,
    RemoveLuck,
    TimeLimit,
    add_bar,
    play_only,
    resumable,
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
) -> None:
    """Rate agents by a round robin on common duplicate deals.

    Example: chinese-ten tournament greedy counter mine.py:hoarder --out arena/first
    """
    from ..arena.schedule import Settings, enter_all, named_specs, round_robin
    from ..arena.tournament import Tournament
    from ..evaluation.duplicate import conditions_of
    from ..players.specs import game_of

    specs = named_specs(agents)
    game = game_of(specs.values(), players, rules)
    conditions = conditions_of(
        *game, seed, auto_capture, remove_luck, match, win_by, time_limit=time_limit
    )
    settings = Settings(conditions, deals, mixed)
    entrants = enter_all(specs, conditions.rules)
    pairings = round_robin(entrants, settings, game[1])
    if only is not None:
        return play_only(only, pairings, conditions)
    count = worker_count(workers, ray)
    with resumable(out), progress_bar() as bar:
        progress = add_bar(bar, f"{len(pairings):,} pairing{'s' * (len(pairings) > 1)}")
        results, _ = Tournament(entrants, pairings, settings).run(count, ray, out, record, progress)
    _show(results)
    if out:
        console().print(printable(f"Report: {out / 'report.html'}"), soft_wrap=True)


def _show(results: Mapping[str, Any]) -> None:
    from ..arena.pages import duration, some_of
    from ..arena.verdicts import tournament_verdict

    ladder, out = results["ladder"], console()
    figures = ["rating", "95% interval", "Nash", "wins", "ties", "a move"]
    table = plain_table(["agent"], figures, "Ratings in points per deal")
    for entry in ladder:
        add_row(
            table,
            entry["agent"],
            f"{entry['rating']:+.2f}",
            interval_text(entry["ci95"]),
            f"{entry['nash_average']:+.2f}",
            f"{entry['win_rate']:.1%}",
            f"{entry['tie_rate']:.1%}",
            duration(results["seconds_per_move"][entry["agent"]]),
        )
    table.caption_justify = "left"
    table.caption = (
        "Nash is the margin against the mixture of these agents that none of them beats."
    )
    out.print(table)
    names = {entry["agent"]: entry["agent"] for entry in ladder}
    out.print(printable(tournament_verdict(ladder, names)), soft_wrap=True)
    for place, entry in enumerate(ladder):
        below = [other["agent"] for other in ladder[place:]]
        if close := [name for name in entry["not_separated_from"] if name in below]:
            out.print(printable(f"Not separated: {entry['agent']} from {some_of(close)}"))
