"""Showing a game: as text, as a picture, or in a notebook."""

import base64
import io
from typing import Any

import numpy as np

from ..core.errors import one_of
from ..core.view import View
from ..sim.batch import sample_game
from ..sim.game import Game
from .scene import Scene, scene_of, scene_text

RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "human", "rgb_array"], "render_fps": 1}


def checked_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, RENDER_METADATA["render_modes"])


def render_game(game: Game, mode: str | None, seat: int | None = None) -> Any:
    """The game as `seat` sees it, or with all cards shown."""
    mode = checked_render_mode(mode)
    if mode == "rgb_array":
        return np.array(_picture(scene_of(game, seat)))
    if mode == "ansi":
        return scene_text(scene_of(game, seat))
    if mode == "human":
        print(scene_text(scene_of(game, seat)), end="\n\n")
    return None


def notebook_bundle(shown: Game | View, **_: object) -> dict[str, str]:
    """A notebook's picture and text: of a game with all its cards, or of one player's view."""
    if isinstance(shown, View):
        # Any game that fits the view will do, since a seat's scene holds no hidden card.
        game = sample_game(shown, np.random.default_rng(0))
        places = [(seat - shown._seat) % game.players for seat in range(game.players)]
        scene = scene_of(game, shown._seat, [f"opponent {n}" if n else "observer" for n in places])
    else:
        scene = scene_of(shown)
    png = io.BytesIO()
    _picture(scene).save(png, format="png")
    return {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": scene_text(scene)}


def _picture(scene: Scene) -> Any:
    from .picture import draw_scene  # Pillow is loaded only with the first picture.

    return draw_scene(scene)
