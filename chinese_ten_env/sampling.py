"""Complete games that fit an observation, drawn uniformly."""

from typing import Any

import numpy as np

from .batch import GameBatch
from .engine.chance import KEY_BITS
from .engine.sampling import sample_rows
from .engine.state import NOBODY
from .errors import InputError, brief
from .game import Game
from .tables import Tables, checked_size
from .threads import usable_cores
from .view import View


def sample_game(observation: Any, rng: np.random.Generator) -> Game:
    """A game that would give the observer this observation (or `View`), hidden cards drawn anew."""
    return _sample(observation, 1, rng).game(0)


def sample_games(observation: Any, size: int, rng: np.random.Generator) -> GameBatch:
    """`size` such games as a batch."""
    tables = _sample(observation, checked_size("size", size), rng)
    if tables.games["mover"][0] == NOBODY:
        raise InputError("This game is over, so a batch of it can't be stepped. Use sample_game.")
    return GameBatch._of(tables)


def _sample(observation: Any, size: int, rng: np.random.Generator) -> Tables:
    if not isinstance(rng, np.random.Generator):
        raise InputError(f"rng must be a numpy.random.default_rng(seed), not {brief(rng)}.")
    view = observation if isinstance(observation, View) else View(observation)
    games = np.repeat(view._games, size)
    keys = rng.integers(1 << KEY_BITS, size=(size, 2), dtype=np.uint64)
    games["key"] = keys[:, 0]
    if not sample_rows(games, view._setups, view._seat, keys[:, 1].copy()):
        raise InputError("No game fits this observation: someone passed over a required capture.")
    return Tables(games, view._setups, view.rules, usable_cores())
