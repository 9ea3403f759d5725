"""Checking actions before a kernel sees them."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.cards import DECK, DECK_SIZE, card_names, from_bits
from ..core.errors import InputError, brief
from ..engine.calls import legal_one
from ..engine.state import NO_CARD, NOBODY, Array


def card_number(action: Any) -> int:
    """An action as an int from 0 to 51."""
    try:
        number = operator.index(action)
    except TypeError:
        number = -1
    if not 0 <= number < DECK_SIZE or action is True or action is False:
        hint = " For a card's name use Card(name)." if isinstance(action, str) else ""
        raise InputError(f"An action is a whole number from 0 to 51, not {brief(action)}.{hint}")
    return number


def action_array(actions: Any, games: int) -> NDArray[np.int64]:
    """One whole number for each game, as the kernels take them."""
    try:
        array = np.asarray(actions)
    except (ValueError, TypeError):
        array = np.empty(0, object)
    if array.shape != (games,) or array.dtype.kind not in "iu":
        raise InputError(
            f"Expected one whole number for each game, shape ({games},), "
            f"not {array.dtype} of shape {array.shape}."
        )
    return np.ascontiguousarray(array, np.int64)


def why_illegal(games: Array, setups: Array, action: int) -> str:
    """The reason that `action` is refused in the first of `games`."""
    mover, pending = int(games["mover"][0]), int(games["pending"][0])
    if mover == NOBODY:
        return "The game is over. Start a new one."
    name = f"{DECK[action]} ({action})" if 0 <= action < DECK_SIZE else f"{action}, not a card,"
    verb = "play" if pending == NO_CARD else f"take, with {DECK[pending]},"
    legal = card_names(from_bits(legal_one(games, setups)))
    return f"{name} is not legal. player_{mover} may {verb} one of: {legal}."
