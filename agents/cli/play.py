"""`chinese-ten play`."""

from pathlib import Path
from typing import Annotated

import typer

from ..text import printable
from ..ui.console import console
from .options import AGENT_HELP, Players, RulesName, WinBy

DEFAULT_PORT = 8010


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
        int | None,
        typer.Option(
            metavar="N", help=f"The port for --web: {DEFAULT_PORT} by default, 0 for any free one."
        ),
    ] = None,
) -> None:
    """Play against agents, in the terminal or the browser.

    \b
    Example: chinese-ten play --against counter --players 4 --deals 4
    Example: chinese-ten play --web
    """
    from chinese_ten_env import InputError

    from ..extras import require_extra
    from ..players.specs import game_of
    from ..ui.play.session import Session

    def sit_down() -> Session:
        with console(stderr=True).status("Dealing"):
            return Session(
                against or [],
                *game_of(against or [], players, rules),
                deals=deals,
                win_by=win_by,
                seat=seat,
                seed=seed,
                record=record,
            )

    out = console()
    if web:
        require_extra("web", "--web")
        from ..ui.play.server import listen, prepare_hints, serve

        with listen(DEFAULT_PORT if port is None else port) as listener:
            session = sit_down()
            with console(stderr=True).status("Preparing hints"):
                prepare_hints()
            serve(session, listener, out)
    elif port is not None:
        raise InputError("--port is for the browser's table. Add --web.")
    else:
        from ..ui.play.terminal import play_in_terminal

        session = sit_down()
        play_in_terminal(session, out)
    session.keeper.flush()
    if session.keeper.problem:
        raise InputError(session.keeper.problem)
    if session.keeper.saved:
        out.print(printable(f"Recorded in {record}, for chinese-ten replay."), soft_wrap=True)
