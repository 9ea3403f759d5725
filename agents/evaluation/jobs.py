"""A job: some deals of one pairing, which give the same outcome in any process."""

import dataclasses
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import InputError
from chinese_ten_env.core.cards import card_names
from chinese_ten_env.core.errors import brief
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.seeding import episode_ids, stream
from chinese_ten_env.records.writing import BatchRecorder
from chinese_ten_env.sim.agents import (
    Agent,
    AgentFailure,
    Seeds,
    Watcher,
    call_agent,
    play_out,
)
from chinese_ten_env.sim.array import GameArray, Rows

from ..global_rngs import seed_global_rngs, seeded_global_rngs
from ..kernels.playouts import gain_watcher
from ..players.asking import locate
from ..players.user import announcing_moves
from ..text import shell_line
from ..user_code.scope import collecting_scopes, inputs_of
from .clock import MoveClock, watched_clock
from .pairings import Conditions, Outcome, Pairing, Seatings

# More orders of the stock remove more luck, and cost next to nothing where the agents are slow.
_STOCK_ORDERS, _ORDERS_BESIDE_SEARCH = 32, 256
_MOST_DEALS_ALONE = 1024


class AgentError(InputError):
    """An agent raised or played an illegal card. The message says where, and how to repeat it."""


@dataclass(frozen=True)
class Job:
    pairing: Pairing
    conditions: Conditions
    deals: range
    reseeds: bool = False
    """Whether each move of a user's agent seeds the global generators, as beside a baseline."""

    def __str__(self) -> str:
        names = " against ".join(entrant.name for entrant in self.pairing.entrants)
        again = f" To play them in one process, run: {self._command}" if self._command else ""
        return f"{names}, from {self.conditions.unit} {self.deals[0]} to {self.deals[-1]}.{again}"

    def __call__(self, *watchers_of: Callable[[GameArray], Watcher]) -> Outcome:
        array = self.conditions.deal(self._draws)
        try:
            return self._play(array, *(watcher_of(array) for watcher_of in watchers_of))
        except AgentFailure as failure:
            raise AgentError(self._explain(failure, array)) from failure.__cause__

    @property
    def _numbers(self) -> Rows:
        """The number of each game's deal."""
        return np.repeat(self.deals, len(self._seatings))

    @property
    def _draws(self) -> Rows:
        """Each game's index in the seed's streams of deals and of random numbers."""
        if self.pairing.is_duplicate:
            return self._numbers
        # An agent that can't be copied must not meet a deal twice, here or in another pairing.
        purpose = f"deals of {[each.name for each in self.pairing.entrants]!a} {self._seatings}"
        starts = stream(self.conditions.seed, purpose, self.pairing.streams) >> 2
        return self._numbers + np.tile(starts.astype(np.int64), len(self.deals))

    @property
    def _seatings(self) -> Seatings:
        return self.pairing.seatings

    @property
    def agent_keys(self) -> NDArray[np.uint64]:
        """A key for each game, from which its agents get their seeds."""
        return stream(self.conditions.seed, "agents", self._draws)

    @property
    def episode_keys(self) -> NDArray[np.uint64]:
        """A key for each game. Users' agents may remember, so their keys also differ by pairing."""
        entrants, streams = self.pairing.entrants, self.pairing.streams
        if self.pairing.has_baseline and self.pairing.is_duplicate:
            entrants = entrants[:2]  # The agent's episodes are then as without a baseline.
        names = [] if all(each.player for each in entrants) else [each.name for each in entrants]
        games = np.add.outer(np.array(self.deals) * (streams.max() + 1), streams).ravel()
        return stream(self.conditions.seed, f"episodes {names!a}", games)

    @property
    def global_seed(self) -> int:
        """For the global generators, and for users' classes."""
        return int(stream(self.conditions.seed, "jobs", self._draws[:1])[0]) >> 32

    @property
    def _command(self) -> str | None:
        first, last, words = self.deals[0], self.deals[-1], self.pairing.arguments
        if not words or None in words:
            return None
        span = str(first) if first == last else f"{first}-{last}"
        return shell_line(["chinese-ten", *map(str, words), "--only", span])

    def _play(self, array: GameArray, *more_watchers: Watcher) -> Outcome:
        conditions, entrants, numbers = self.conditions, self.pairing.entrants, self._draws
        seating = np.tile(self._seatings, (len(self.deals), 1))
        scores, watchers, seed = {}, list(more_watchers), self.global_seed
        if conditions.remove_luck:
            gains = scores["gains"] = np.zeros(seating.shape, np.int32)
            keys = stream(conditions.seed, "luck", numbers)
            orders = _ORDERS_BESIDE_SEARCH if self.pairing.searches else _STOCK_ORDERS
            watchers.append(gain_watcher(array, self.pairing.base_policy, orders, keys, gains))
        if log := conditions.record and BatchRecorder(array):
            watchers.append(log.watch)

        with ExitStack() as stack:
            clock, scopes = None, stack.enter_context(collecting_scopes())
            if not all(entrant.player for entrant in entrants):
                clock = stack.enter_context(watched_clock())
                stack.enter_context(seeded_global_rngs(seed))
            agents, places = self._seated_agents(seed, clock)
            try:
                options: Any = {"episode_keys": self.episode_keys, "forfeit": conditions.forfeit}
                play_out(array, agents, places, self.agent_keys, watchers, **options)
            except AgentFailure as failure:
                row = failure.rows[0]
                culprit = agents[places[row, array.mover[row]]]
                failure.row, failure.reason = locate(failure, culprit, array)
                raise

        scores["points"] = array.points.astype(np.int16 if conditions.match == 1 else np.int32)
        if conditions.match > 1:
            scores["deals_won"] = array.games["deals_won"][:, : conditions.players].copy()
        if conditions.forfeit:
            _settle_forfeits(array, scores)
        shape = (len(self.deals), -1, conditions.players)
        names = [entrant.name for entrant in entrants]
        seated = ([names[index] for index in seats] for seats in seating)
        effort = np.zeros((len(entrants), 2))
        for agent in agents:
            effort[agent.entrant] += agent.seconds, agent.moves
        return Outcome(
            {name: array.reshape(shape) for name, array in scores.items()},
            effort,
            log.lines(seated, conditions.win_by) if log else b"",
            inputs_of(scopes),
        )

    def _seated_agents(self, seed: int, clock: MoveClock | None) -> tuple[list["_Timed"], Rows]:
        """The agents, and their indices[game, seat].

        Each seat of each seating has its own copy of a user's agent, so no copy sees two hands.
        """
        agents: list[_Timed] = []
        places, rules = np.empty(np.shape(self._seatings), np.int64), self.conditions.rules
        for index, entrant in enumerate(self.pairing.entrants):
            seats = np.equal(self._seatings, index)
            if entrant.player or not clock:
                places[seats] = len(agents)
                agents.append(_Timed(entrant.agent(rules, seed), index))
                continue
            for seating, seat in np.argwhere(seats).tolist():
                with clock.running(entrant.name, "its import"):
                    make = entrant.kept_copy(self.pairing.id, (index, seating, seat), self.deals)
                with clock.running(entrant.name, "its constructor"):
                    agent = make(rules, (seed + seat) % 2**32)
                places[seating, seat] = len(agents)
                agents.append(_Timed(agent, index, partial(self._announced, clock, entrant.name)))
        return agents, np.tile(places, (len(self.deals), 1))

    @contextmanager
    def _announced(
        self, clock: MoveClock, name: str, seeds: Seeds, episodes: Seeds
    ) -> Iterator[None]:
        """Put a call of a user's agent on the clock, and a function's moves one by one."""
        numbers = [self._deal_of_episode[episode] for episode in episodes.tolist()]
        deal_of_seed = dict(zip(seeds.tolist(), numbers, strict=True))
        conditions, first, last = self.conditions, min(numbers), max(numbers)

        def start(seed: int | None) -> None:
            deal = deal_of_seed.get(seed, first if first == last else None)
            deals = f"{conditions.unit} {deal}"
            if deal is None:
                deals = f"a batch from {conditions.unit} {first} to {last}"
            if self.reseeds or self.pairing.has_baseline:  # Paired games draw the same numbers.
                seed_global_rngs(int(seeds[0]) if seed is None else seed)
            rows = len(numbers) if seed is None else 1
            clock.start(name, f"{deals} of seed {conditions.seed}", rows, conditions.time_limit)

        start(None)
        with announcing_moves(start):
            yield
        clock.stop()  # Not after an interruption, whose message reads the clock.

    @cached_property
    def _deal_of_episode(self) -> dict[int, int]:
        keys, numbers = self.episode_keys, self._numbers.tolist()
        by_seat = (episode_ids(keys, np.full(len(keys), s)) for s in range(self.conditions.players))
        return {each: n for ids in by_seat for each, n in zip(ids.tolist(), numbers, strict=True)}

    def _explain(self, failure: AgentFailure, array: GameArray) -> str:
        row = int(failure.rows[0]) if failure.row is None else failure.row
        place, seating = divmod(row, len(self._seatings))
        view, seat = array.game(row).view(), int(array.mover[row])
        names = [self.pairing.entrants[index].name for index in self._seatings[seating]]
        turn = (len(view.history) - (view.pending is not None)) // 2 + 1
        when = f"turn {turn}" if view.deals == 1 else f"deal {view.deals_done + 1}, turn {turn}"
        lines = [
            f"{names[seat]} failed in {self.conditions.unit} {self.deals[place]} of seed "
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
            self._play(self.conditions.deal(self._draws))
        except AgentFailure:
            return True
        return False


def play_only(deals: object, pairings: Iterable[Pairing], conditions: Conditions) -> dict[str, Any]:
    """Play the deals of `--only` in this process, where a debugger can follow the agent."""
    found = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(deals).strip())
    numbers = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
    if not 1 <= len(numbers) <= _MOST_DEALS_ALONE:
        raise InputError(
            f"--only takes a deal's number, or up to {_MOST_DEALS_ALONE:,} deals such as 8-11, "
            f"not {brief(deals)}."
        )
    for pairing in pairings:
        Job(pairing, conditions, numbers)()
    return {}


def _settle_forfeits(array: GameArray, scores: dict[str, Array]) -> None:
    """Give a forfeiter the worst result of this and every later deal, as the environment does."""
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


@dataclass
class _Timed:
    """An agent whose time is added up."""

    agent: Agent
    entrant: int
    announce: Callable[[Seeds, Seeds], AbstractContextManager[None]] = lambda *_: nullcontext()
    seconds: float = 0.0
    moves: int = 0

    def act(self, observations: Any, masks: Any, seeds: Any = None, episodes: Any = None) -> Any:
        self.moves += len(masks)
        with self.announce(seeds, episodes):
            started = time.perf_counter()
            answer = call_agent(self.agent, observations, masks, seeds, episodes)
            self.seconds += time.perf_counter() - started
        return answer
