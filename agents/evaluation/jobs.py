"""A job: some deals of one pairing, which give the same outcome in any process."""

import dataclasses
import time
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import InputError
from chinese_ten_env.core.cards import card_names
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.seeding import stream
from chinese_ten_env.sim.agents import Agent, AgentFailure, call_agent
from chinese_ten_env.sim.array import GameArray, Rows
from chinese_ten_env.sim.playing import Watcher, play_out

from ..global_rngs import seeded_global_rngs
from ..kernels.luck import gain_watcher
from .failures import locate
from .outcomes import Outcome
from .pairings import Conditions, Pairing
from .recording import GameLog

# More orders of the stock remove more luck, and cost next to nothing where the agents are slow.
_STOCK_ORDERS, _ORDERS_BESIDE_SEARCH = 32, 256


class AgentError(InputError):
    """An agent raised or played an illegal card. The message says where, and how to repeat it."""


@dataclass
class _Timed:
    agent: Agent
    seconds: float = 0.0
    moves: int = 0

    def act(self, observations: Any, masks: Any, seeds: Any = None, episodes: Any = None) -> Any:
        self.moves += len(masks)
        started = time.perf_counter()
        answer = call_agent(self.agent, observations, masks, seeds, episodes)
        self.seconds += time.perf_counter() - started
        return answer


@dataclass(frozen=True)
class Job:
    pairing: Pairing
    conditions: Conditions
    deals: range

    def __str__(self) -> str:
        names = " against ".join(entrant.name for entrant in self.pairing.entrants)
        again = f" To play them in one process, run: {self._command}" if self._command else ""
        return f"{names}, from {self._unit} {self.deals[0]} to {self.deals[-1]}.{again}"

    def __call__(self) -> Outcome:
        array = self._deal()
        try:
            return self._play(array)
        except AgentFailure as failure:
            raise AgentError(self._explain(failure, array)) from failure.__cause__

    @property
    def _numbers(self) -> Rows:
        """Each game's deal."""
        return np.repeat(self.deals, len(self.pairing.seatings))

    @property
    def _episode_keys(self) -> NDArray[np.uint64]:
        """One for each game. Users' agents may remember, so for them pairings differ too."""
        entrants, size = self.pairing.entrants, len(self.pairing.seatings)
        names = [] if all(each.player for each in entrants) else [each.name for each in entrants]
        games = np.arange(self.deals.start * size, self.deals.stop * size)
        return stream(self.conditions.seed, f"episodes {names!a}", games)

    @property
    def _unit(self) -> str:
        return "deal" if self.conditions.match == 1 else "match"

    @property
    def _command(self) -> str | None:
        first, last = self.deals[0], self.deals[-1]
        span = str(first) if first == last else f"{first}-{last}"
        return self.pairing.command and f"{self.pairing.command} --only {span}"

    def _deal(self) -> GameArray:
        return self.conditions.deal(self._numbers)

    def _play(self, array: GameArray) -> Outcome:
        conditions, entrants, numbers = self.conditions, self.pairing.entrants, self._numbers
        seating = np.tile(self.pairing.seatings, (len(self.deals), 1))
        scores, watchers = {}, list[Watcher]()
        if conditions.remove_luck:
            gains = scores["gains"] = np.zeros(seating.shape, np.int32)
            keys = stream(conditions.seed, "luck", numbers)
            orders = _ORDERS_BESIDE_SEARCH if self.pairing.searches else _STOCK_ORDERS
            watchers.append(gain_watcher(array, self.pairing.base_policy, orders, keys, gains))
        if log := conditions.record and GameLog(array):
            watchers.append(log.watch)

        seed = int(stream(conditions.seed, "jobs", numbers[:1])[0]) >> 32
        ours = all(entrant.player for entrant in entrants)
        for entrant in entrants:  # Only a process's first job imports, so that must use no seed.
            entrant.load()
        with nullcontext() if ours else seeded_global_rngs(seed):
            agents = [_Timed(entrant.agent(conditions.rules, seed)) for entrant in entrants]
            keys = stream(conditions.seed, "agents", numbers)
            try:
                options: Any = {"episode_keys": self._episode_keys, "forfeit": conditions.forfeit}
                play_out(array, agents, seating, keys, watchers, **options)
            except AgentFailure as failure:
                row = failure.rows[0]
                culprit = agents[seating[row, array.mover[row]]]
                failure.row, failure.reason = locate(failure, culprit, array)
                raise

        scores["points"] = array.points.astype(np.int16 if conditions.match == 1 else np.int32)
        if conditions.match > 1:
            scores["deals_won"] = array.games["deals_won"][:, : conditions.players].copy()
        if conditions.forfeit:
            _settle_forfeits(array, scores)
        shape = (len(self.deals), -1, conditions.players)
        names = [entrant.name for entrant in entrants]
        return Outcome(
            {name: array.reshape(shape) for name, array in scores.items()},
            np.array([(agent.seconds, agent.moves) for agent in agents]),
            log.lines([[names[i] for i in seats] for seats in seating.tolist()]) if log else b"",
        )

    def _explain(self, failure: AgentFailure, array: GameArray) -> str:
        row = int(failure.rows[0]) if failure.row is None else failure.row
        place, seating = divmod(row, len(self.pairing.seatings))
        view, seat = array.game(row).view(), int(array.mover[row])
        names = [self.pairing.entrants[index].name for index in self.pairing.seatings[seating]]
        turn = (len(view.history) - (view.pending is not None)) // 2 + 1
        when = f"turn {turn}" if view.deals == 1 else f"deal {view.deals_done + 1}, turn {turn}"
        lines = [
            f"{names[seat]} failed in {self._unit} {self.deals[place]} of seed "
            f"{self.conditions.seed}, in seat {seat}, at {when}. {failure.reason}",
            f"  seats: {', '.join(names)}",
            f"  hand:  {card_names(view.hand) or 'empty'}",
            f"  table: {card_names(view.table) or 'empty'}",
        ]
        if view.pending is not None:
            lines.append(f"  to pick a match for: {view.pending}")
        lines.append(f"  legal: {card_names(view.legal)}")
        if self._command:
            alone = dataclasses.replace(self, deals=self.deals[place : place + 1])
            # An agent with memory or an rng of its own may need the whole job to fail again.
            shortest = alone if alone.deals != self.deals and alone._fails() else self
            lines += ["To reproduce it, run:", f"  {shortest._command}"]
        return "\n".join(lines)

    def _fails(self) -> bool:
        try:
            self._play(self._deal())
        except AgentFailure:
            return True
        return False


def _settle_forfeits(array: GameArray, scores: dict[str, Array]) -> None:
    """As the environment prices it: the worst result of this deal and of those still to come."""
    players, rules = array.players, array.rules
    forfeited = scores["forfeited"] = array.games["forfeiter"][:, None] == np.arange(players)
    rows = np.flatnonzero(forfeited.any(axis=1))
    games, forfeited = array.games[rows], forfeited[rows]
    left = (array.setups["deals"][0] - games["deals_done"])[:, None]
    gained = (rules.total + rules.red_five_bonus) * left // (players - 1)
    unplayed = np.where(forfeited, -rules.red_five_bonus * left, gained)
    scores["points"][rows] = games["earlier_points"][:, :players] + unplayed
    if "deals_won" in scores:
        scores["deals_won"][rows] += left * ~forfeited
