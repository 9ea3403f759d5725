"""Chinese Ten and its environments. The names in `__all__` are the public ones."""

import gymnasium
import pettingzoo

from . import records
from .core.cards import Card
from .core.errors import InputError
from .core.observations import observation_fields
from .core.rules import Rules
from .core.view import Move, View
from .envs.aec import ChineseTenEnv
from .rendering import notebook_bundle
from .sim.agents import Agent
from .sim.batch import GameBatch, sample_game, sample_games
from .sim.game import Game

__all__ = [
    "Agent",
    "Card",
    "Game",
    "GameBatch",
    "InputError",
    "Move",
    "Rules",
    "View",
    "env",
    "observation_fields",
    "records",
    "sample_game",
    "sample_games",
]

env = ChineseTenEnv

# Added here, since the layers that define these classes lie below the rendering.
Game._repr_mimebundle_ = View._repr_mimebundle_ = notebook_bundle  # type: ignore[attr-defined]

_ID = "chinese_ten/ChineseTen-v0"

pettingzoo.register("aec", _ID, entry_point="chinese_ten_env:env")
# Without the default wrappers, which would hide action_masks().
gymnasium.register(
    _ID,
    entry_point="chinese_ten_env.envs.gymnasium:SoloEnv",
    vector_entry_point="chinese_ten_env.envs.gymnasium:SoloVectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)
