"""`chinese-ten play`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..text import printable
from ..ui.console import console
from .options import AGENT_HELP, Players, RulesName, WinBy


def command(
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AGENT",
            help=f"{AGENT_HELP} Give one for all, or one for each other seat in order. "
            "By default expert, or search under rules that it does not play.",
        ),
    ] = None,
    players: Players = None,
    rules: RulesName = None,
    deals: Annotated[int, typer.Option(metavar="N", help="The deals in a match.")] = 1,
    win_by: WinBy = "points",
    seat: Annotated[
        int, typer.Option(metavar="N", help="Your seat. Seat 0 leads the first deal.")
    ] = 0,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="The same seed gives the same cards.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add each game to this record file.")
    ] = None,
    web: Annotated[
        bool, typer.Option("--web", help="Play in the browser, from a server on this machine.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="For --web; 0 is any free one. [default: 8010]")
    ] = None,
) -> None:
    """Play against agents, in the terminal or the browser.

    \b
    Example: chinese-ten play --against counter --players 4 --deals 4
    Example: chinese-ten play --web
    """
    from ..ui.play import play

    game: dict[str, Any] = {"players": players, "rules": rules, "deals": deals, "win_by": win_by}
    result = play(against or [], **game, seat=seat, seed=seed, record=record, web=web, port=port)
    if result["recorded"]:
        console().print(printable(f"Recorded in {record}, for chinese-ten replay."), soft_wrap=True)
