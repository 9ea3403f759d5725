"""Showing a game: as text, or as a picture for which Pillow is loaded on first use."""

import sys
from typing import Any

import numpy as np

from ..core.cards import SUIT_SYMBOLS, SUITS
from ..core.errors import one_of
from ..sim.game import Game
from .scene import scene_of
from .text import scene_text

RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "human", "rgb_array"], "render_fps": 1}


def checked_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, RENDER_METADATA["render_modes"])


def render_game(game: Game, mode: str | None, seat: int | None = None) -> Any:
    """The game as `seat` sees it, or with all cards shown."""
    mode = checked_render_mode(mode)
    if mode is None:
        return None
    scene = scene_of(game, seat)
    if mode == "rgb_array":
        from .picture import draw_scene

        return np.array(draw_scene(scene))
    if mode == "ansi":
        return scene_text(scene)
    print(_encodable(scene_text(scene)), end="\n\n")
    return None


def _encodable(text: str) -> str:
    """Suits as letters where the output has no symbols, as in a file on Windows."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if not SUIT_SYMBOLS.encode(encoding, "ignore"):
        text = text.translate(str.maketrans(SUIT_SYMBOLS, SUITS))
    return text.encode(encoding, "replace").decode(encoding)
