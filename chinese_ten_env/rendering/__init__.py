"""Showing a game."""

from typing import Any

from ..cards import card_names
from ..errors import one_of
from ..game import Game

RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "human"], "render_fps": 1}


def checked_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, RENDER_METADATA["render_modes"])


def render_game(game: Game, mode: str | None, seat: int | None = None) -> Any:
    """The game as `seat` sees it, or with all cards shown."""
    if mode is None:
        return None
    lines = [f"table: {card_names(game.table)}"]
    for other, (hand, points) in enumerate(zip(game.hands, game.points, strict=True)):
        cards = card_names(hand) if seat in (None, other) else f"{len(hand)} cards"
        lines.append(f"player_{other}: {points} points, {cards}")
    text = "\n".join(lines)
    if mode == "ansi":
        return text
    print(text)
    return None
