"""`GameBatch`: thousands of games stepped in one call."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import whole_number
from .game import Game
from .rules import Rules, RulesLike, resolve_rules
from .seeding import checked_seed, deal_keys
from .setups import forfeits, make_setup
from .tables import Tables, checked_size
from .threads import usable_cores


class GameBatch:
    """`size` games with the options of `env()`. A finished game is dealt again at once.

    A game's deals depend on the seed and its index alone: not on `size`, nor on `threads`.
    """

    def __init__(
        self,
        size: int,
        players: int = 2,
        rules: RulesLike = "standard",
        *,
        deals: int = 1,
        reward: str = "points",
        auto_capture: bool = False,
        illegal: str = "raise",
        seed: int | None = None,
        threads: int | None = None,
    ) -> None:
        complete = resolve_rules(rules, players)
        setups = make_setup(complete, deals, reward, auto_capture)
        threads = usable_cores() if threads is None else whole_number("threads", threads, 1)
        self._forfeit = forfeits(illegal)
        keys = deal_keys(checked_seed(seed), np.arange(checked_size("size", size)))
        self._tables = Tables.dealt(keys, setups, complete, threads)

    @classmethod
    def _of(cls, tables: Tables) -> "GameBatch":
        batch = cls.__new__(cls)
        batch._tables, batch._forfeit = tables, False
        return batch

    def __len__(self) -> int:
        return len(self._tables.games)

    @property
    def players(self) -> int:
        return self._tables.players

    @property
    def rules(self) -> Rules:
        return self._tables.rules

    @property
    def mover(self) -> NDArray[np.int64]:
        """Each game's seat to act."""
        return self._tables.mover

    @property
    def points(self) -> NDArray[np.int64]:
        """Points[game, seat] so far in each game's episode."""
        return self._tables.points

    def reset(self, seed: int | None = None) -> None:
        """Start every game again: with a new seed, or with its next deal."""
        if seed is not None:
            self._tables.games["key"] = deal_keys(checked_seed(seed), self._tables.all_rows)
        self._tables.start(self._tables.all_rows)

    def observe(self, seat: int | None = None) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
        """New arrays of observations and masks: for each game's mover, or for one seat."""
        seats = None
        if seat is not None:
            seats = np.full(len(self), whole_number("seat", seat, 0, self.players - 1), np.int64)
        return self._tables.observe(self._tables.all_rows, seats)

    def step(self, actions: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Play one card in each game. Returns rewards[game, seat], and which games ended."""
        rows = self._tables.all_rows
        return self._tables.step(rows, actions, forfeit=self._forfeit, deal_again=True)

    def game(self, index: int) -> Game:
        """A copy of one game."""
        return self._tables.game(whole_number("index", index, 0, len(self) - 1))
