"""Records as arrays, for imitation and offline learning."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.cards import DECK_SIZE
from ..core.errors import InputError, one_of, unknown
from ..core.memory import free_memory
from ..engine import calls
from ..engine.layout import OBSERVATION_SIZE
from ..engine.state import REWARDS
from .reading import read_records
from .record import Record, Replay

_LAYOUT: dict[str, tuple[type, tuple[int, ...]]] = {
    "observations": (np.uint8, (OBSERVATION_SIZE,)),
    "masks": (np.int8, (DECK_SIZE,)),
    "actions": (np.int64, ()),
    "rewards": (np.float32, ()),
    "returns": (np.float32, ()),
    "seats": (np.int64, ()),
    "games": (np.int64, ()),
}
_BYTES_PER_ROW = sum(np.dtype(row).itemsize for row in _LAYOUT.values())
_GROWTH = 1.125  # A bytearray reserves an eighth more than it holds.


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
    rows, max_rows = 0, free_memory() / (_GROWTH * _BYTES_PER_ROW)
    names: set[str] = set()
    for index, record in enumerate(records):
        names.update(record.agents)
        if record.result is None or (agent is not None and agent not in record.agents):
            continue
        arrays = _arrays_of(record, reward)
        arrays["games"][:] = index
        kept = np.array([agent in (None, name) for name in record.agents])[arrays["seats"]]
        rows += int(kept.sum())
        if rows > max_rows:
            raise InputError(
                f"The free memory holds the arrays of about {index:,} of these games. "
                "Convert them in parts, with itertools.islice(records, N)."
            )
        for name, array in arrays.items():
            columns[name] += array[kept].tobytes()
    if agent is not None and names and agent not in names:
        raise unknown("agent", agent, sorted(names))
    return {
        name: np.frombuffer(columns[name], kind).reshape(rows, *shape)
        for name, (kind, shape) in _LAYOUT.items()
    }


def _arrays_of(record: Record, reward: str) -> dict[str, NDArray[Any]]:
    rows = len(record.actions)
    arrays: dict[str, NDArray[Any]] = {
        name: np.empty((rows, *shape), kind) for name, (kind, shape) in _LAYOUT.items()
    }
    observations, masks, seats = arrays["observations"], arrays["masks"], arrays["seats"]
    replay = Replay(record, reward)
    game = replay.game
    paid = np.empty((rows + 1, record.players))
    for row in range(rows):
        seats[row] = seat = game.mover or 0
        calls.observe_one(game._games, game._setups, seat, observations[row], masks[row])
        paid[row] = replay.step()
    paid[rows] = replay.finish()

    to_come = paid[::-1].cumsum(axis=0)[::-1]
    for seat in range(record.players):
        own = np.flatnonzero(seats == seat)
        arrays["returns"][own] = returns = to_come[own, seat]
        arrays["rewards"][own] = -np.diff(returns, append=0.0) + 0.0  # never -0.0
    arrays["actions"][:] = record.actions
    return arrays
