"""Who plays whom, under what conditions, and what came of it."""

import dataclasses
import math
import numbers
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Rules
from chinese_ten_env.core.errors import InputError, brief, flag, whole_number
from chinese_ten_env.core.rules import CompleteRules, RulesLike, resolve_rules
from chinese_ten_env.core.seeding import DealPool, deal_keys
from chinese_ten_env.core.setups import MAX_MATCH, checked_win_by, forfeits, make_setup
from chinese_ten_env.sim.array import GameArray, Rows

from ..kernels.playouts import GAIN_SCALE, RolloutPolicy
from ..players.base import RandomPlayer
from ..players.network import compiled_policy
from ..players.specs import AgentSpec, game_of
from ..user_code.inputs import Inputs
from .entrants import Entrant
from .statistics import estimate, summarise, win_shares

Seatings = tuple[tuple[int, ...], ...]

MAX_DEALS = 10_000_000
GAMES_AT_ONCE = 2048
_SEARCH_GAMES_AT_ONCE = 8


@dataclass(frozen=True)
class Conditions:
    rules: CompleteRules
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
    rules_file: str | None = field(default=None, compare=False)
    """Where house rules came from, for the command that repeats a failure."""

    @classmethod
    def checked(
        cls,
        agents: Iterable[AgentSpec],
        players: int | None,
        rules: RulesLike | None,
        seed: int,
        auto_capture: bool,
        match: int,
        time_limit: float | None,
        win_by: str = "points",
        remove_luck: bool = False,
        illegal: str = "raise",
    ) -> "Conditions":
        """From a user's arguments. `players` and `rules` default to those of the agents."""
        players, rules = game_of(agents, players, rules, match)
        conditions = cls(
            resolve_rules(rules, players),
            whole_number("seed", seed, 0),
            auto_capture=flag("auto_capture", auto_capture),
            match=whole_number("match", match, 1, MAX_MATCH),
            remove_luck=flag("remove_luck", remove_luck),
            win_by=checked_win_by(win_by),
            forfeit=forfeits(illegal),
            time_limit=positive_number("time_limit", time_limit, "5"),
            rules_file=None if isinstance(rules, Rules) else str(rules),
        )
        if conditions.win_by == "deals" and match == 1:
            raise InputError("Winning by deals needs matches of several deals. Set match as well.")
        if remove_luck and match > 1:
            raise InputError("Luck can be removed from single deals only. Use it or matches.")
        if remove_luck and conditions.forfeit:
            raise InputError("Luck can be removed only from deals that end. Use it or forfeits.")
        return conditions

    @property
    def players(self) -> int:
        return self.rules.players

    @property
    def unit(self) -> str:
        return "deal" if self.match == 1 else "match"

    def samples(self, deals: int) -> int:
        """The matches that it takes to play so many deals."""
        return math.ceil(deals / self.match)

    def deal(self, numbers: Rows) -> GameArray:
        setups = make_setup(self.rules, self.match, auto_capture=self.auto_capture)
        return GameArray.dealt(deal_keys(self.seed, numbers, self.pool), setups, self.rules)

    def needs_killing(self, entrants: Iterable[Entrant]) -> bool:
        """Only killing its process stops an agent in a call into C. Live objects stay here."""
        users = [entrant for entrant in entrants if not entrant.player]
        return bool(self.time_limit and users and all(entrant.spec.text for entrant in users))

    @property
    def game_flags(self) -> list[str | None]:
        """The game and seed on a command line. House rules that are in no file give a None."""
        flags: list[str | None] = ["--players", str(self.players), "--seed", str(self.seed)]
        if self.rules.name != "standard":
            is_preset = self.rules.name == self.rules.preset
            flags += ["--rules", self.rules.preset if is_preset else self.rules_file]
        return flags

    @property
    def flags(self) -> list[str | None]:
        flags = self.game_flags + ["--auto-capture"] * self.auto_capture
        flags += ["--illegal", "forfeit"] * self.forfeit
        return flags + ["--match", str(self.match)] * (self.match > 1)


def positive_number(name: str, value: Any, example: str) -> float | None:
    if value is not None and not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a number above 0, such as {example}, not {brief(value)}.")
    return None if value is None else float(value)


@dataclass(frozen=True)
class Pairing:
    """Agents that play every deal once in each of several seatings."""

    entrants: tuple[Entrant, ...]
    seatings: Seatings
    """Seatings[game][seat] indexes `entrants`."""
    arguments: Sequence[str | None] = ()
    """Those of the command that plays this pairing. A Python object gives a None."""
    id: str = field(default_factory=secrets.token_hex, compare=False)
    has_baseline: bool = False

    @classmethod
    def alone(
        cls, agent: Entrant, others: Entrant, players: int, *arguments: str | None
    ) -> "Pairing":
        """The agent in each seat in turn, among copies of the other."""
        return cls((agent, others), alone_in_each_seat(players), arguments)

    def with_baseline(self, baseline: Entrant) -> "Pairing":
        """The same games again, with `baseline` as a third entrant in the place of the first."""
        again = tuple(tuple(entrant or 2 for entrant in seats) for seats in self.seatings)
        arguments = *self.arguments, "--baseline", baseline.spec.text
        entrants = *self.entrants, baseline
        return Pairing(entrants, self.seatings + again, arguments, has_baseline=True)

    @property
    def streams(self) -> Rows:
        """For each seating, its stream of chance. A baseline's seatings share the agent's, unless
        one object would then meet a deal twice.
        """
        streams = np.arange(len(self.seatings))
        if not self.has_baseline:
            return streams
        agent, others, baseline = self.entrants
        shares = others.can_be_copied and (agent.can_be_copied or not agent.is_same_as(baseline))
        return streams % (len(streams) // 2) if shares else streams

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
        entrants = self.entrants[:2] if self.has_baseline else self.entrants
        policies = (compiled_policy(entrant.player) for entrant in reversed(entrants))
        return dataclasses.replace(next(filter(None, policies), RolloutPolicy()), temperature=0.0)

    def split(self, deals: range) -> Iterator[range]:
        """The deals of each job. The split does not depend on timing, so results repeat."""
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


def own(by_seat: NDArray[Any]) -> NDArray[Any]:
    """From [deal, seating, seat] to [deal, seat], for an entrant that sat alone in each seat."""
    return by_seat.diagonal(axis1=1, axis2=2)


def alone_in_each_seat(players: int) -> Seatings:
    """Entrant 0 against copies of entrant 1."""
    return tuple(map(tuple, (1 - np.eye(players, dtype=np.int64)).tolist()))


@dataclass(frozen=True)
class Outcome:
    """The results of consecutive deals of one pairing."""

    scores: dict[str, NDArray[Any]]
    """Arrays [deal, seating, seat]: `points`, and as needed `deals_won`, `gains`, `forfeited`."""
    effort: NDArray[np.float64]
    """Effort[entrant]: its seconds and its moves."""
    records: bytes = b""
    """A line for each game, if they are recorded."""
    inputs: Inputs = field(default_factory=Inputs)
    """What users' code has read."""

    def __len__(self) -> int:
        return len(self.scores["points"])

    @property
    def is_all_alike(self) -> bool:
        """Whether every deal ended the same in all its seatings."""
        return bool((self.scores["points"] == self.scores["points"][:, :1]).all())

    @classmethod
    def joined(cls, parts: Sequence["Outcome"]) -> "Outcome":
        """Consecutive outcomes as one, without their records."""
        scores = {n: np.concatenate([part.scores[n] for part in parts]) for n in parts[0].scores}
        return cls(scores, np.sum([part.effort for part in parts], axis=0))

    def first(self, deals: int) -> "Outcome":
        if deals >= len(self):
            return self
        games = deals * self.scores["points"].shape[1]
        records = b"".join(self.records.splitlines(keepends=True)[:games])
        return Outcome({n: array[:deals] for n, array in self.scores.items()}, self.effort, records)

    def of_seatings(self, seatings: slice) -> "Outcome":
        return Outcome({n: array[:, seatings] for n, array in self.scores.items()}, self.effort)

    def margins(self, conditions: Conditions, seatings: Seatings, entrant: int) -> NDArray[Any]:
        """An entrant's mean margin on each deal, over all its seats in all the seatings."""
        games, seats = np.nonzero(np.array(seatings) == entrant)
        if conditions.remove_luck:
            return self.scores["gains"][:, games, seats].mean(axis=1) / GAIN_SCALE
        points = self.scores["points"][:, games, seats].sum(axis=1, dtype=np.int64)
        # Whole numbers up to the one division, so that an even deal is exactly zero.
        shares = len(seats) * conditions.match
        above_par = points * conditions.players - conditions.rules.total * shares
        return above_par / (shares * conditions.players)

    def wins_and_ties(self, conditions: Conditions) -> tuple[NDArray[Any], NDArray[Any]]:
        """Both are [deal, seating, seat]. A deal is won above par, and a match by leading alone."""
        if conditions.match == 1:
            margins = conditions.rules.margin(self.scores["points"])
            return margins > 0, margins == 0
        shares = self.win_shares(conditions)
        return shares == 1, (shares > 0) & (shares < 1)

    def win_shares(self, conditions: Conditions) -> NDArray[np.float64]:
        scores = self.scores["deals_won" if conditions.win_by == "deals" else "points"]
        if "forfeited" in self.scores:
            scores = np.where(self.scores["forfeited"], scores.min() - 1, scores)
        return win_shares(scores)

    def summary(self, conditions: Conditions, swing: float) -> dict[str, Any]:
        """The figures of an entrant that sat alone in each seat in turn."""
        match = conditions.match
        summary = summarise(
            conditions.rules.margin(own(self.scores["points"]), match) / match, swing
        )
        if match > 1:
            wins, ties = (float(own(each).mean()) for each in self.wins_and_ties(conditions))
            even = 1 / conditions.players
            lead = estimate(own(self.win_shares(conditions)).mean(axis=1) - even, even)
            summary |= {
                "deals": len(self) * match,
                "matches": len(self),
                "win_by": conditions.win_by,
            }
            summary |= {"win_rate": wins, "tie_rate": ties, "win_share": lead["margin"] + even}
            summary["win_share_ci95"] = [min(max(end + even, 0.0), 1.0) for end in lead["ci95"]]
        if conditions.forfeit:
            forfeits = int(own(self.scores["forfeited"]).sum())
            others = int(self.scores["forfeited"].sum()) - forfeits
            summary |= {"forfeits": forfeits, "opponent_forfeits": others}
        return summary
