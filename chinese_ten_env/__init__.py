"""Chinese Ten and its environments. The names in `__all__` are the public ones."""

import gymnasium
import pettingzoo

from . import records
from .aec import ChineseTenEnv
from .batch import GameBatch
from .cards import Card
from .errors import InputError
from .game import Game
from .protocol import Agent
from .rules import Rules
from .sampling import sample_game, sample_games
from .spaces import observation_fields
from .view import Move, View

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

_ID = "chinese_ten/ChineseTen-v0"

pettingzoo.register("aec", _ID, entry_point="chinese_ten_env:env")
# Without the default wrappers, which would hide action_masks().
gymnasium.register(
    _ID,
    entry_point="chinese_ten_env.solo:SoloEnv",
    vector_entry_point="chinese_ten_env.vector:SoloVectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)
