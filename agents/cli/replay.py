"""`chinese-ten replay`."""

from pathlib import Path
from typing import Annotated

import typer

from ..text import printable
from ..ui.console import console
from .options import AGENT_HELP, Seed


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file of game records.")],
    game: Annotated[int, typer.Option(metavar="N", help="The game in the file, from 1.")] = 1,
    deal: Annotated[
        int | None, typer.Option(metavar="N", help="Only this deal of a match, from 1.")
    ] = None,
    seat: Annotated[
        int | None,
        typer.Option(metavar="N", help="Show only what this seat saw. By default all cards."),
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(
            "--agent",
            metavar="AGENT",
            help=f"Judge each move in points, with this agent playing on: {AGENT_HELP}",
        ),
    ] = None,
    gif: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a GIF.")] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page to step through.")
    ] = None,
    beliefs: Annotated[
        bool, typer.Option("--beliefs", help="Show the inferred hands beside the true ones.")
    ] = False,
    list_all: Annotated[
        bool, typer.Option("--list", help="Only check and list the file's games.")
    ] = False,
    seed: Seed = 0,
) -> None:
    """Step through a recorded game, or write it as a GIF or an HTML page.

    \b
    Example: chinese-ten replay games.jsonl --game 3
    Example: chinese-ten replay games.jsonl --agent search --html game.html
    """
    from chinese_ten_env import InputError

    from ..ui.replay import replay
    from ..ui.replay.terminal import list_games, step_through

    if list_all:
        if (
            game != 1
            or beliefs
            or any(option is not None for option in (deal, seat, agent, gif, html))
        ):
            raise InputError("--list shows the whole file. Drop the other options.")
        list_games(file)
        return
    with console(stderr=True).status("Going through the game"):
        shown = replay(
            file,
            game,
            deal=deal,
            seat=seat,
            agent=agent,
            gif=gif,
            html=html,
            seed=seed,
            beliefs=beliefs,
        )
    if gif is None and html is None:
        step_through(shown, console())
        return
    lines = [f"Wrote {path}" for path in (gif, html) if path]
    lines += [f"{shown['headline']}. {shown['explanation']}"] if agent else []
    console().print(printable("\n".join(lines)), soft_wrap=True)
