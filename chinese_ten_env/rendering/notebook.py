"""What a notebook shows for a `Game` or a `View`."""

import base64
import io
from typing import Any

import numpy as np

from ..core.view import View
from ..sim.game import Game
from ..sim.sampling import sample_game
from .picture import draw_scene
from .scene import Scene, scene_of
from .text import scene_text


def game_bundle(game: Game) -> dict[str, Any]:
    return _bundle(scene_of(game))


def view_bundle(view: View) -> dict[str, Any]:
    # Any game that fits the view will do, since a seat's scene holds no hidden card.
    game, seat = sample_game(view, np.random.default_rng(0)), view._seat
    places = [(other - seat) % view.players for other in range(view.players)]
    return _bundle(scene_of(game, seat, [f"opponent {n}" if n else "observer" for n in places]))


def _bundle(scene: Scene) -> dict[str, Any]:
    picture = io.BytesIO()
    draw_scene(scene).save(picture, format="png")
    return {
        "image/png": base64.b64encode(picture.getvalue()).decode(),
        "text/plain": scene_text(scene),
    }
