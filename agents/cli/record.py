"""`chinese-ten record`."""

from pathlib import Path
from typing import Annotated

import typer

from ..text import printable
from ..ui.console import console
from .options import (
    AGENT_HELP,
    AutoCapture,
    JsonFile,
    Match,
    Players,
    RulesName,
    Seed,
    TimeLimit,
    WinBy,
    json_output,
    playing,
)


def command(
    agents: Annotated[
        list[str],
        typer.Argument(
            metavar="AGENT...", help=f"One for all seats, or one for each: {AGENT_HELP}"
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The record file to add to.")],
    games: Annotated[int, typer.Option(metavar="N", help="How many to play.")] = 1000,
    players: Players = None,
    rules: RulesName = None,
    seed: Seed = 0,
    match: Match = 1,
    win_by: WinBy = "points",
    auto_capture: AutoCapture = False,
    time_limit: TimeLimit = None,
    workers: Annotated[int, typer.Option(metavar="N", help="Processes to play in.")] = 1,
    json_file: JsonFile = None,
) -> None:
    """Record self-play games for a data set, each on a deal of its own.

    Example: chinese-ten record ppo --games 10000 --out games.jsonl
    """
    from ..evaluation.data_set import record_games

    write_json = json_output(json_file, "record", out)
    with playing() as progress:
        result = record_games(
            agents,
            out,
            games=games,
            players=players,
            rules=rules,
            seed=seed,
            match=match,
            win_by=win_by,
            auto_capture=auto_capture,
            time_limit=time_limit,
            workers=workers,
            progress=progress,
        )
    write_json(result)
    console().print(
        printable(f"Added {games:,} game{'s' * (games != 1)} to {out}."), soft_wrap=True
    )
