"""Records as arrays, for imitation and offline learning."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.cards import DECK_SIZE
from ..core.errors import one_of, unknown
from ..engine import calls
from ..engine.layout import OBSERVATION_SIZE
from ..engine.state import REWARDS
from .files import read_records
from .record import Record, replay

_LAYOUT: dict[str, tuple[type, tuple[int, ...]]] = {
    "observations": (np.uint8, (OBSERVATION_SIZE,)),
    "masks": (np.int8, (DECK_SIZE,)),
    "actions": (np.int64, ()),
    "rewards": (np.float32, ()),
    "returns": (np.float32, ()),
    "seats": (np.int64, ()),
    "games": (np.int64, ()),
}


def to_arrays(
    records: str | os.PathLike[str] | Iterable[Record],
    *,
    reward: str = "points",
    agent: str | None = None,
) -> dict[str, NDArray[Any]]:
    """One row for each decision of the finished games, or only for those that `agent` made.

    The keys are `observations`, `masks`, `actions`, `rewards`, `returns`, `seats` and `games`.
    """
    reward = one_of("reward", reward, REWARDS)
    if isinstance(records, str | os.PathLike):
        records = read_records(records)
    # Bytes grow in place. Joining each game's arrays at the end would need the memory twice.
    columns = {name: bytearray() for name in _LAYOUT}
    names: set[str] = set()
    for index, record in enumerate(records):
        names.update(record.agents)
        if record.result is None or (agent is not None and agent not in record.agents):
            continue
        arrays = _arrays_of(record, reward)
        arrays["games"][:] = index
        kept = np.array([agent in (None, name) for name in record.agents])[arrays["seats"]]
        for name, array in arrays.items():
            columns[name] += array[kept].tobytes()
    if agent is not None and names and agent not in names:
        raise unknown("agent", agent, sorted(names))
    return {
        name: np.frombuffer(columns[name], kind).reshape(-1, *shape)
        for name, (kind, shape) in _LAYOUT.items()
    }


def _arrays_of(record: Record, reward: str) -> dict[str, NDArray[Any]]:
    rows = len(record.actions)
    arrays: dict[str, NDArray[Any]] = {
        name: np.empty((rows, *shape), kind) for name, (kind, shape) in _LAYOUT.items()
    }
    observations, masks, seats = arrays["observations"], arrays["masks"], arrays["seats"]
    paid = np.empty((rows + 1, record.players))  # paid[n]: the rewards for action n - 1.
    for row, (game, rewards) in enumerate(replay(record, reward)):
        paid[row] = rewards
        if row < rows:
            seats[row] = seat = game.mover or 0
            calls.observe_one(game._games, game._setups, seat, observations[row], masks[row])

    to_come = paid[:0:-1].cumsum(axis=0)[::-1]
    for seat in range(record.players):
        own = np.flatnonzero(seats == seat)
        arrays["returns"][own] = returns = to_come[own, seat]
        arrays["rewards"][own] = -np.diff(returns, append=0.0) + 0.0  # never -0.0
    arrays["actions"][:] = record.actions
    return arrays
