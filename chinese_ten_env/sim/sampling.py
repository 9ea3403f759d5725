"""Determinization: complete games that fit an observation, drawn uniformly."""

from typing import Any

import numpy as np

from ..core.errors import InputError, brief, flag
from ..core.memory import checked_size
from ..core.threads import usable_cores
from ..core.view import View
from ..engine.rng import KEY_BITS
from ..engine.sampling import sample_rows
from ..engine.state import NOBODY
from .array import GameArray
from .batch import GameBatch
from .game import Game


def sample_game(observation: Any, rng: np.random.Generator) -> Game:
    """A game that would give the observer this observation (or `View`), hidden cards drawn anew."""
    return determinize(observation, 1, rng).game(0)


def sample_games(
    observation: Any, size: int, rng: np.random.Generator, *, autoreset: bool = True
) -> GameBatch:
    """`size` such games as a batch."""
    array = determinize(observation, checked_size("size", size), rng)
    if array.games["mover"][0] == NOBODY:
        raise InputError("This game is over, so a batch of it can't be stepped. Use sample_game.")
    return GameBatch._of(array, flag("autoreset", autoreset))


def determinize(observation: Any, size: int, rng: np.random.Generator) -> GameArray:
    if not isinstance(rng, np.random.Generator):
        raise InputError(f"rng must be a numpy.random.default_rng(seed), not {brief(rng)}.")
    view = observation if isinstance(observation, View) else View(observation)
    games = np.repeat(view._games, size)
    keys = rng.integers(1 << KEY_BITS, size=(size, 2), dtype=np.uint64)
    games["key"] = keys[:, 0]
    if not sample_rows(games, view._setups, view._seat, keys[:, 1].copy()):
        raise InputError("No game fits this observation: someone passed over a required capture.")
    return GameArray(games, view._setups, view.rules, usable_cores())
