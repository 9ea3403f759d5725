"""`GameBatch`: thousands of games stepped in one call, newly dealt or sampled to fit a view."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError, brief, flag, whole_number
from ..core.machine import checked_size, usable_cores
from ..core.rules import CompleteRules, RulesLike, resolve_rules
from ..core.seeding import checked_seed, deal_keys, stream
from ..core.setups import OPTIONS, fixed_options, forfeits, make_setup
from ..core.view import View
from ..engine.rng import KEY_BITS
from ..engine.sampling import sample_rows
from ..engine.state import NOBODY
from .agents import Agent, checked_agent, for_each_seat, play_out
from .array import GameArray, Rows
from .game import Game


@fixed_options(*OPTIONS, "size", "seed", "threads", "autoreset")
class GameBatch:
    """`size` games with the options of `env()`.

    A finished game is dealt again at once or, without `autoreset`, waits and ignores its actions.
    A game's deals depend on the seed and its index alone: not on `size`, nor on `threads`.
    Calls return new arrays, unless they are given as `out` what an earlier call returned.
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
        autoreset: bool = True,
    ) -> None:
        complete = resolve_rules(rules, players)
        setups = make_setup(complete, deals, reward, auto_capture)
        threads = usable_cores() if threads is None else whole_number("threads", threads, 1)
        self._forfeit, self._autoreset = forfeits(illegal), flag("autoreset", autoreset)
        keys = deal_keys(checked_seed(seed), np.arange(checked_size("size", size)))
        self._array = GameArray.dealt(keys, setups, complete, threads)

    @classmethod
    def _of(cls, array: GameArray, autoreset: bool) -> "GameBatch":
        batch = cls.__new__(cls)
        batch._array, batch._forfeit, batch._autoreset = array, False, autoreset
        return batch

    def __len__(self) -> int:
        return len(self._array.games)

    @property
    def players(self) -> int:
        return self._array.players

    @property
    def rules(self) -> CompleteRules:
        return self._array.rules

    @property
    def mover(self) -> NDArray[np.int64]:
        """Each game's seat to act; -1 where it is over."""
        return self._array.mover

    @property
    def points(self) -> NDArray[np.int64]:
        """Points[game, seat] so far in each game's episode."""
        return self._array.points

    def reset(self, seed: int | None = None) -> None:
        """Start every game again: with a new seed, or with its next deal."""
        with self._array.lock:
            if seed is not None:
                self._array.games["key"] = deal_keys(checked_seed(seed), self._array.all_rows)
            self._array.start(self._array.all_rows)

    def observe(
        self, seat: int | None = None, *, rows: Any = None, out: Any = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
        """Observations and masks: for each game's mover, or for one seat."""
        rows, seats = self._rows(rows), None
        if seat is not None:
            seats = np.full(len(rows), whole_number("seat", seat, 0, self.players - 1), np.int64)
        with self._array.lock:
            return self._array.observe(rows, seats, out)

    def state(self, *, rows: Any = None) -> NDArray[np.uint8]:
        """For each game, seat 0's observation followed by every hand and the order of the stock."""
        with self._array.lock:
            return self._array.states(self._rows(rows))

    def step(
        self, actions: Any, *, rows: Any = None, out: Any = None
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Play one card in each game. Returns rewards[game, seat], and which games are over."""
        rows = self._rows(rows)
        with self._array.lock:
            cards = self._array.checked_cards(rows, actions, self._forfeit)
            return self._array.apply(rows, cards, deal_again=self._autoreset, out=out)

    def step_and_observe(
        self, actions: Any, *, rows: Any = None, out: Any = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.int8], NDArray[np.float64], NDArray[np.bool_]]:
        """`step` and then `observe`, in one pass. Returns observations, masks, rewards and done."""
        rows = self._rows(rows)
        with self._array.lock:
            cards = self._array.checked_cards(rows, actions, self._forfeit)
            return self._array.apply_and_observe(rows, cards, self._autoreset, out)

    def play_out(
        self, agents: Agent | Sequence[Agent], *, seed: int = 0, stop_at_deal_end: bool = False
    ) -> NDArray[np.float64]:
        """Margins[game, seat] once an agent, or one for each seat, has finished copies."""
        seats = [checked_agent(each, "An agent") for each in for_each_seat(agents, self.players)]
        with self._array.lock:
            copies = self._array.take(self._array.all_rows)
        seating = np.tile(np.arange(self.players), (len(self), 1))
        keys = stream(checked_seed(seed), "agents", copies.all_rows)
        play_out(copies, seats, seating, keys, stop_at_deal_end=bool(stop_at_deal_end))
        return copies.margins

    def game(self, index: int) -> Game:
        """A copy of one game."""
        with self._array.lock:
            return self._array.game(whole_number("index", index, 0, len(self) - 1))

    def _rows(self, rows: Any) -> Rows:
        """All games, or those chosen by distinct indices or by a boolean mask."""
        if rows is None:
            return self._array.all_rows
        with suppress(IndexError, ValueError):
            chosen = self._array.all_rows[list(rows) if isinstance(rows, tuple) else rows]
            if chosen.ndim == 1 and len(np.unique(chosen)) == len(chosen):
                return np.ascontiguousarray(chosen)
        raise InputError(
            f"rows must be distinct indices below {len(self):,}, or a boolean mask of that length."
        )


def sample_game(observation: Any, rng: np.random.Generator) -> Game:
    """A uniformly random game among those that give this observation, or `View`."""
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
    """`size` games that fit the observation, with the hidden cards drawn uniformly."""
    if not isinstance(rng, np.random.Generator):
        raise InputError(f"rng must be a numpy.random.default_rng(seed), not {brief(rng)}.")
    view = observation if isinstance(observation, View) else View(observation)
    games = np.repeat(view._games, size)
    keys = rng.integers(1 << KEY_BITS, size=(size, 2), dtype=np.uint64)
    games["key"] = keys[:, 0]
    if not sample_rows(games, view._setups, view._seat, keys[:, 1].copy()):
        raise InputError("No game fits this observation: someone passed over a required capture.")
    return GameArray(games, view._setups, view.rules, usable_cores())
