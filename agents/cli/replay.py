"""`chinese-ten replay`."""

from pathlib import Path
from typing import Annotated

import typer

from ..text import printable
from ..ui.console import console
from .options import AGENT_HELP, Seed

# Every frame is held in memory, and a GIF's are large.
MAX_DEALS, MAX_GIF_DEALS = 100, 10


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
    from chinese_ten_env.core.files import write_atomically
    from chinese_ten_env.records import read_record

    from ..storage import require_replaceable
    from ..ui.replay.frames import replay_of
    from ..ui.replay.gif import MARK, gif_of
    from ..ui.replay.listing import list_games
    from ..ui.replay.page import page_of
    from ..ui.replay.terminal import step_through

    def is_replay(path: Path) -> bool:
        content = path.read_bytes()
        return MARK in content or (b"<title>Chinese Ten: " in content and b'id="slider"' in content)

    if list_all:
        if game != 1 or any(option is not None for option in (deal, seat, agent, gif, html)):
            raise InputError("--list shows the whole file. Drop the other options.")
        list_games(file)
        return
    for target, endings in ((gif, (".gif",)), (html, (".html", ".htm"))):
        # A slip such as --gif games.jsonl must not cost the records.
        if target is not None and target.suffix.lower() not in endings:
            raise InputError(f"{target} does not end in {endings[0]}. Give a name that does.")
        if target is not None:
            require_replaceable(target, "replay", is_replay)
    record = read_record(file, game)
    limit = MAX_GIF_DEALS if gif else MAX_DEALS
    if deal is None and len(record.deals) > limit:
        raise InputError(
            f"This match has {len(record.deals):,} deals, and at most {limit} are shown at once. "
            "Choose one with --deal N."
        )
    with console(stderr=True).status("Going through the game"):
        replay = replay_of(record, deal=deal, seat=seat, agent=agent, seed=seed)
    for target, content_of in ((gif, gif_of), (html, page_of)):
        if target is not None:
            write_atomically(target, content_of(replay))
            console().print(printable(f"Wrote {target}"), soft_wrap=True)
    if gif is None and html is None:
        step_through(replay, console())
    elif replay.explanation:
        console().print(f"{replay.headline}. {replay.explanation}", soft_wrap=True)
