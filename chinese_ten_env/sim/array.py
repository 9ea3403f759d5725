"""`GameArray`: many games under one setup. Batches, evaluation and training are built on it."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.cards import DECK_SIZE
from ..core.errors import InputError
from ..core.machine import run_split
from ..core.rules import CompleteRules
from ..engine import calls
from ..engine.intrinsics import STREAM_ALIGNMENT
from ..engine.layout import OBSERVATION_SIZE, STATE_SIZE
from ..engine.observing import write_states
from ..engine.state import NOBODY, STATE, Array
from .game import Game, why_illegal

Rows = NDArray[np.int64]
Cards = NDArray[np.int64]
Layout = tuple[str, tuple[int, ...], type]
"""An array's name, shape and type."""

# From this many games on, the observations overflow the CPU's cache, and are written past it.
_ROWS_TO_STREAM = 25_000


class IllegalAction(InputError):
    """An action was refused in the game at `row`."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row, self.reason = row, reason

    def __str__(self) -> str:
        return f"Game {self.row}: {self.reason} No game was changed."


class _Lock(type(threading.RLock())):  # type: ignore[misc]
    """A lock that can be copied and pickled. The copy is a new lock."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Lock, ()


class GameArray:
    """`games` is an array of STATE records. `rows` must be distinct and in range."""

    def __init__(self, games: Array, setups: Array, rules: CompleteRules, threads: int = 1) -> None:
        self.games, self.setups, self.rules, self.threads = games, setups, rules, threads
        self.players = rules.players
        self.all_rows = np.arange(len(games), dtype=np.int64)
        self.lock = _Lock()  # For threads that share these games: kernels release the GIL.

    @classmethod
    def dealt(
        cls, keys: NDArray[np.uint64], setups: Array, rules: CompleteRules, threads: int = 1
    ) -> "GameArray":
        """A game for each key. Equal keys give equal deals."""
        array = cls(np.zeros(len(keys), STATE), setups, rules, threads)
        array.games["key"] = keys
        array.start(array.all_rows)
        return array

    @classmethod
    def of(cls, games: Sequence[Game]) -> "GameArray":
        """Copies of games that have the same rules and options."""
        return cls(np.concatenate([g._games for g in games]), games[0]._setups, games[0].rules)

    def start(self, rows: Rows) -> None:
        """Begin each game's next episode."""
        run_split(calls.start_rows, (self.games, self.setups), (rows,), self.threads)

    @property
    def mover(self) -> NDArray[np.int64]:
        """Each game's seat to act; NOBODY where it is over."""
        return self.games["mover"].astype(np.int64)

    @property
    def points(self) -> NDArray[np.int64]:
        """Points[game, seat] so far in the episode."""
        points = self.games["earlier_points"].astype(np.int64) + self.games["points"]
        return points[:, : self.players]

    @property
    def margins(self) -> NDArray[np.float64]:
        """Margins[game, seat] of finished games, over all their deals."""
        return self.rules.margin(self.points, self.games["deals_done"][:, None].astype(np.int64))

    def running(self) -> Rows:
        """The games that are not over."""
        return np.flatnonzero(self.games["mover"] != NOBODY)

    def observe(
        self, rows: Rows, seats: NDArray[np.int64] | None = None, out: Any = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
        """Observations and masks for `seats`, by default the movers."""
        observations, masks = _buffers(self._layouts(len(rows))[:2], out)
        if seats is None:
            seats = np.full(len(rows), NOBODY, np.int64)
        by_row = (rows, seats, observations, masks)
        run_split(calls.observe_rows, (self.games, self.setups), by_row, self.threads)
        return observations, masks

    def states(self, rows: Rows) -> NDArray[np.uint8]:
        states = np.zeros((len(rows), STATE_SIZE), np.uint8)
        run_split(write_states, (self.games, self.setups), (rows, states), self.threads)
        return states

    def checked_cards(self, rows: Rows, actions: Any, forfeit: bool = False) -> Cards:
        """`actions` as `apply` takes them: a card for each row, legal unless it may `forfeit`."""
        cards = action_array(actions, len(rows))
        index = calls.first_illegal(self.games, self.setups, rows, cards, forfeit)
        if index >= 0:
            row = int(rows[index])
            raise IllegalAction(row, why_illegal(self.games[row:], self.setups, int(cards[index])))
        return cards

    def apply(
        self,
        rows: Rows,
        cards: Cards,
        *,
        deal_again: bool = False,
        stop_at_deal_end: bool = False,
        out: Any = None,
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Play checked cards. Returns rewards[row, seat] and done."""
        rewards, done = _buffers(self._layouts(len(rows))[2:], out)
        shared = (self.games, self.setups, deal_again, stop_at_deal_end)
        run_split(calls.step_rows, shared, (rows, cards, rewards, done), self.threads)
        return rewards, done

    def apply_and_observe(
        self, rows: Rows, cards: Cards, deal_again: bool, out: Any
    ) -> tuple[Any, ...]:
        """As `apply` and then `observe`: observations, masks, rewards and done."""
        arrays = _buffers(self._layouts(len(rows)), out)
        is_large = out is not None and len(rows) >= _ROWS_TO_STREAM
        streamed = is_large and arrays[0].ctypes.data % STREAM_ALIGNMENT == 0
        shared = (self.games, self.setups, deal_again, streamed)
        run_split(calls.step_and_observe_rows, shared, (rows, cards, *arrays), self.threads)
        return arrays

    def step(self, rows: Rows, actions: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        return self.apply(rows, self.checked_cards(rows, actions))

    def take(self, rows: Rows) -> "GameArray":
        """Copies of these games. Here a row may repeat."""
        return GameArray(self.games.take(rows), self.setups, self.rules, self.threads)

    def game(self, row: int) -> Game:
        """A copy of one game."""
        return Game._of(self.games[row : row + 1].copy(), self.setups, self.rules)

    def _layouts(self, rows: int) -> tuple[Layout, ...]:
        return (
            ("observations", (rows, OBSERVATION_SIZE), np.uint8),
            ("masks", (rows, DECK_SIZE), np.int8),
            ("rewards", (rows, self.players), np.float64),
            ("done", (rows,), np.bool_),
        )


def _buffers(layouts: Sequence[Layout], out: Any) -> tuple[Any, ...]:
    """New arrays for a kernel to fill, or the caller's `out`, checked."""
    if out is None:
        return tuple([np.empty(shape, kind) for _, shape, kind in layouts])
    if not isinstance(out, (tuple, list)) or len(out) != len(layouts):
        names = ", ".join(name for name, _, _ in layouts)
        raise InputError(f"out must be the arrays ({names}), as an earlier call returned them.")
    for array, (name, shape, kind) in zip(out, layouts, strict=True):
        fits = isinstance(array, np.ndarray) and array.shape == shape and array.dtype == kind
        if not (fits and array.flags.carray):
            raise InputError(
                f"In out, {name} must be a writable, contiguous array of {np.dtype(kind)} with "
                f"shape {shape}. Pass what an earlier call returned."
            )
    return tuple(out)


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
