"""`replay`: a recorded game as plain data, a GIF or a page."""

import os
from pathlib import Path
from typing import Any

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import flag, whole_number
from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.records import read_record
from chinese_ten_env.rendering.scene import scene_text

from ...players.specs import AgentLike
from ...storage import require_replaceable
from .export import gif_of, is_replay, page_of
from .frames import Frame, replay_of

# Every frame is held in memory, and a GIF's are large.
MAX_DEALS, MAX_GIF_DEALS = 100, 10


def replay(
    file: str | os.PathLike[str],
    game: int = 1,
    *,
    deal: int | None = None,
    seat: int | None = None,
    agent: AgentLike | None = None,
    gif: str | os.PathLike[str] | None = None,
    html: str | os.PathLike[str] | None = None,
    seed: int = 0,
    beliefs: bool = False,
) -> dict[str, Any]:
    """One game of a record file as `frames`: one before each move, and one after each deal.

    `seat` shows only what that seat saw, and `agent` judges each move. `gif` and `html` are files.
    `beliefs` adds what can be inferred of the other hands at each move, beside the truth.
    """
    for path, endings in (gif, (".gif",)), (html, (".html", ".htm")):
        if path is not None:
            if Path(path).suffix.lower() not in endings:
                raise InputError(f"{path} does not end in {endings[0]}. Give a name that does.")
            require_replaceable(path, "replay", is_replay)
    if beliefs and gif is not None:
        raise InputError("A GIF has no room for the beliefs. Use --html, or the terminal.")
    record = read_record(file, game)
    limit = MAX_GIF_DEALS if gif else MAX_DEALS
    if deal is None and len(record.deals) > limit:
        raise InputError(
            f"This match has {len(record.deals):,} deals, and at most {limit} are shown at once. "
            "Choose one with --deal N."
        )
    deals = None
    if deal is not None:
        deal = whole_number("--deal", deal, 1, len(record.deals))
        deals = range(deal, deal + 1)
    if seat is not None:
        whole_number("--seat", seat, 0, record.players - 1)
    shown = replay_of(record, deals, seat, agent, seed, flag("beliefs", beliefs))
    if gif is not None:
        write_atomically(gif, gif_of(shown))
    if html is not None:
        write_atomically(html, page_of(shown))
    about = {"title": shown.title, "headline": shown.headline, "explanation": shown.explanation}
    return {**about, "frames": list(map(_entry, shown.frames))}


def _entry(frame: Frame) -> dict[str, Any]:
    return {
        "move": frame.move,
        "position": scene_text(frame.scene).rpartition("\n")[0],  # The last line names the mover.
        "caption": frame.caption,
        "result": frame.result,
        "cost": frame.opinion.cost,
        "verdict": frame.opinion.verdict,
        "beliefs": list(frame.beliefs),
        "labels": {card.name: label for card, label in frame.opinion.labels.items()},
    }
