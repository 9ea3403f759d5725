"""Who plays whom, and under what conditions."""

import dataclasses
import math
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from chinese_ten_env import Rules
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import DealPool, deal_keys
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.sim.array import GameArray, Rows

from ..kernels.playouts import RolloutPolicy
from ..players.network import compiled_policy
from ..players.scripted import RandomPlayer
from ..text import shell_line
from .entrants import Entrant

Seatings = tuple[tuple[int, ...], ...]

MAX_DEALS = 10_000_000
GAMES_AT_ONCE = 2048
_SEARCH_GAMES_AT_ONCE = 8


@dataclass(frozen=True)
class Conditions:
    rules: CompleteRules
    """Complete rules."""
    seed: int = 0
    pool: DealPool = DealPool.EVALUATION
    auto_capture: bool = False
    match: int = 1
    """The deals in one game. Where it is more than 1, a numbered "deal" is a whole match."""
    remove_luck: bool = False
    record: bool = False
    win_by: str = "points"
    forfeit: bool = False
    """Whether a bad reply forfeits its game, instead of stopping everything."""
    time_limit: float | None = None
    """The seconds that a user's agent may take for a move."""

    @property
    def players(self) -> int:
        return self.rules.players

    @property
    def unit(self) -> str:
        return "deal" if self.match == 1 else "match"

    def samples(self, deals: int) -> int:
        """The matches that it takes to play so many deals."""
        return math.ceil(deals / self.match)

    def recorded(self, record: bool) -> "Conditions":
        return dataclasses.replace(self, record=record)

    def deal(self, numbers: Rows) -> GameArray:
        setups = make_setup(self.rules, self.match, auto_capture=self.auto_capture)
        return GameArray.dealt(deal_keys(self.seed, numbers, self.pool), setups, self.rules)

    def flags(self, rules: object) -> list[str | None]:
        """These conditions on a command line. `rules` is what the caller gave for them."""
        flags: list[str | None] = ["--players", str(self.players), "--seed", str(self.seed)]
        if self.rules.name != "standard":
            plain = self.rules.preset if self.rules.name == self.rules.preset else None
            flags += ["--rules", plain if isinstance(rules, Rules) else str(rules)]
        flags += ["--auto-capture"] * self.auto_capture
        flags += ["--illegal", "forfeit"] * self.forfeit
        return flags + ["--match", str(self.match)] * (self.match > 1)


@dataclass(frozen=True)
class Pairing:
    """Agents that play every deal once in each of several seatings."""

    entrants: tuple[Entrant, ...]
    seatings: Seatings
    """Seatings[game][seat] indexes `entrants`."""
    command: str | None = None
    """The command that plays this pairing, if one can."""
    id: str = field(default_factory=secrets.token_hex, compare=False)

    @property
    def is_duplicate(self) -> bool:
        """Whether all seatings play the same deals. That needs a copy of each agent for each."""
        return len(self.seatings) == 1 or all(each.can_be_copied for each in self.entrants)

    @property
    def searches(self) -> bool:
        return any(entrant.searches for entrant in self.entrants)

    @property
    def is_compiled(self) -> bool:
        """Whether kernels, which release the GIL, choose every card."""
        players = [entrant.player for entrant in self.entrants]
        return all(type(each) is RandomPlayer or compiled_policy(each) for each in players)

    @property
    def base_policy(self) -> RolloutPolicy:
        """For removing luck: the last compiled entrant, at its likeliest card; else greedy."""
        policies = (compiled_policy(entrant.player) for entrant in reversed(self.entrants))
        return dataclasses.replace(next(filter(None, policies), RolloutPolicy()), temperature=0.0)

    def split(self, deals: range) -> Iterator[range]:
        """The deals of each job. They depend on no timing, so neither do the results."""
        most = max(GAMES_AT_ONCE // len(self.seatings), 1)
        start = deals.start
        while start < deals.stop:
            if self.searches:
                size = max(_SEARCH_GAMES_AT_ONCE // len(self.seatings), 1)
            elif any(entrant.player is None for entrant in self.entrants):
                # Speed unknown: small jobs show progress at once, and growing ones cost little.
                size = min(max(start // 16, 4), most // 4)
            else:
                size = most
            yield range(start, min(start + size, deals.stop))
            start += size


def alone_in_each_seat(players: int) -> Seatings:
    """Entrant 0 against copies of entrant 1."""
    return tuple(map(tuple, (1 - np.eye(players, dtype=np.int64)).tolist()))


def command_line(words: Sequence[str | None]) -> str | None:
    """A command for the shell, or None if a word is missing because it is a Python object."""
    typed = [word for word in words if word is not None]
    return shell_line(["chinese-ten", *typed]) if len(typed) == len(words) else None
