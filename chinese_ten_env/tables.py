"""Many games with one setup, stepped by the row: what batches, evaluation and training share."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .actions import action_array, why_illegal
from .cards import DECK_SIZE
from .engine import calls
from .engine.layout import OBSERVATION_SIZE
from .engine.state import NOBODY, STATE, Array
from .errors import InputError, whole_number
from .game import Game
from .rules import Rules
from .threads import run_split

Rows = NDArray[np.int64]

# A caller usually still holds one set of observations while the next is written.
BYTES_PER_GAME = STATE.itemsize + 2 * (OBSERVATION_SIZE + DECK_SIZE) + 128
_ALWAYS_FITS = 50_000


class IllegalAction(InputError):
    """An action was refused in the game at `row`."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row, self.reason = row, reason

    def __str__(self) -> str:
        return f"Game {self.row}: {self.reason} No game was changed."


def checked_size(name: str, size: int) -> int:
    """`size`, if a batch of that many games fits in the free memory."""
    size = whole_number(name, size, 1)
    if size > _ALWAYS_FITS and size * BYTES_PER_GAME > (free := _free_memory()):
        raise InputError(
            f"{size:,} games need {size * BYTES_PER_GAME // 10**6:,} MB, and {free // 10**6:,} MB "
            f"is free. Use at most {free // BYTES_PER_GAME:,}."
        )
    return size


def _free_memory() -> int:
    import psutil

    free: int = psutil.virtual_memory().available
    try:  # A container may be allowed less than its host has.
        return min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return free


class Tables:
    """`games` is an array of STATE records. `rows` must be distinct and in range."""

    def __init__(self, games: Array, setups: Array, rules: Rules, threads: int = 1) -> None:
        self.games, self.setups, self.rules, self.threads = games, setups, rules, threads
        self.players = int(setups["players"][0])
        self.all_rows = np.arange(len(games), dtype=np.int64)

    @classmethod
    def dealt(
        cls, keys: NDArray[np.uint64], setups: Array, rules: Rules, threads: int = 1
    ) -> "Tables":
        """A game for each key. Equal keys give equal deals."""
        tables = cls(np.zeros(len(keys), STATE), setups, rules, threads)
        tables.games["key"] = keys
        tables.start(tables.all_rows)
        return tables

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

    def observe(
        self, rows: Rows, seats: NDArray[np.int64] | None = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
        """Observations and masks for `seats`, by default the movers."""
        observations = np.empty((len(rows), OBSERVATION_SIZE), np.uint8)
        masks = np.empty((len(rows), DECK_SIZE), np.int8)
        if seats is None:
            seats = np.full(len(rows), NOBODY, np.int64)
        by_row = (rows, seats, observations, masks)
        run_split(calls.observe_rows, (self.games, self.setups), by_row, self.threads)
        return observations, masks

    def step(
        self, rows: Rows, actions: Any, *, forfeit: bool = False, deal_again: bool = False
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Step games that are not over, or none of them. Returns rewards[row, seat] and done."""
        cards = action_array(actions, len(rows))
        index = calls.first_illegal(self.games, self.setups, rows, cards, forfeit)
        if index >= 0:
            row = int(rows[index])
            raise IllegalAction(row, why_illegal(self.games[row:], self.setups, int(cards[index])))
        rewards, done = np.empty((len(rows), self.players)), np.empty(len(rows), np.bool_)
        shared = (self.games, self.setups, deal_again)
        run_split(calls.step_rows, shared, (rows, cards, rewards, done), self.threads)
        return rewards, done

    def game(self, row: int) -> Game:
        """A copy of one game."""
        return Game._of(self.games[row : row + 1].copy(), self.setups, self.rules)
