"""Many games with one setup, stepped by the row: what batches, evaluation and training share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError
from ..core.rules import CompleteRules
from ..core.threads import run_split
from ..engine import calls
from ..engine.intrinsics import STREAM_ALIGNMENT
from ..engine.layout import STATE_SIZE
from ..engine.observing import write_states
from ..engine.state import NOBODY, STATE, Array
from .actions import action_array, why_illegal
from .buffers import buffers, result_layouts, seen_layouts
from .game import Game

Rows = NDArray[np.int64]
Cards = NDArray[np.int64]

_ROWS_PAST_THE_CACHE = 25_000


class IllegalAction(InputError):
    """An action was refused in the game at `row`."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row, self.reason = row, reason

    def __str__(self) -> str:
        return f"Game {self.row}: {self.reason} No game was changed."


class GameArray:
    """`games` is an array of STATE records. `rows` must be distinct and in range."""

    def __init__(self, games: Array, setups: Array, rules: CompleteRules, threads: int = 1) -> None:
        self.games, self.setups, self.rules, self.threads = games, setups, rules, threads
        self.players = rules.players
        self.all_rows = np.arange(len(games), dtype=np.int64)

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
        observations, masks = buffers(seen_layouts(len(rows)), out)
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
        rewards, done = buffers(result_layouts(len(rows), self.players), out)
        shared = (self.games, self.setups, deal_again, stop_at_deal_end)
        run_split(calls.step_rows, shared, (rows, cards, rewards, done), self.threads)
        return rewards, done

    def apply_and_observe(
        self, rows: Rows, cards: Cards, deal_again: bool, out: Any
    ) -> tuple[Any, ...]:
        """As `apply` and then `observe`: observations, masks, rewards and done."""
        arrays = buffers(seen_layouts(len(rows)) + result_layouts(len(rows), self.players), out)
        streamed = (
            len(rows) >= _ROWS_PAST_THE_CACHE and not arrays[0].ctypes.data % STREAM_ALIGNMENT
        )
        shared = (self.games, self.setups, deal_again, streamed and out is not None)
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
