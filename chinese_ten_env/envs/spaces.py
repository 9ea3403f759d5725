"""What all the environments share: their Gymnasium spaces, their infos, and an error message."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import DTypeLike

from ..core.cards import DECK_SIZE
from ..core.errors import InputError, brief
from ..engine.calls import write_standings
from ..engine.layout import FIELDS, OBSERVATION_FIELDS, Field
from ..engine.state import Array

NO_EPISODE = "No episode is running. Call reset() first."


class _Box(spaces.Box):
    """Equal to a `Box` with its bounds, whatever the dtype: the values are the same in each.

    SB3 compares spaces, so this lets a model load with an environment of the other dtype.
    """

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, spaces.Box)
            and np.array_equal(self.low, other.low)
            and np.array_equal(self.high, other.high)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # A plain Box, so that a saved model loads without this package.
        return spaces.Box, (self.low, self.high, self.shape, self.dtype), vars(self)


def _box(fields: Sequence[Field], dtype: Any) -> spaces.Box[Any]:
    high = np.repeat([field.high for field in fields], [field.size for field in fields])
    return _Box(np.zeros(len(high), dtype), high.astype(dtype), dtype=dtype)


def observation_space(dtype: DTypeLike = np.uint8, players: int = 2) -> spaces.Box[Any]:
    """It notes the `players`, because its shape does not show them, and a policy is built on it."""
    space = _box(OBSERVATION_FIELDS, dtype)
    vars(space)["players"] = players
    return space


def state_space() -> spaces.Box[Any]:
    return _box(FIELDS, np.uint8)


def checked_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    with suppress(TypeError, ValueError):
        if np.dtype(dtype) in (np.float32, np.uint8):
            return np.dtype(dtype)
    raise InputError(f'dtype must be "float32" or "uint8", not {brief(dtype)}.')


def action_space() -> spaces.Discrete[Any]:
    return spaces.Discrete(DECK_SIZE)


def as_info(points: Any, won: Any, by_points: Any, by_deals: Any, forfeited: Any) -> dict[str, Any]:
    """An info has these keys from the first step to the last."""
    return {
        "points": points,
        "deals_won": won,
        "wins_by_points": by_points,
        "wins_by_deals": by_deals,
        "forfeited": forfeited,
    }


def standings(games: Array, setups: Array) -> Array:
    """Standings[game, seat], each the five arguments of `as_info`."""
    out = np.empty((len(games), setups["players"].item(), 5), np.int64)
    write_standings(games, out)
    return out
