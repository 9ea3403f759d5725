"""A job: some deals of one pairing, which give the same outcome in any process."""

import dataclasses
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import InputError
from chinese_ten_env.core.cards import card_names
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.seeding import episode_ids, stream
from chinese_ten_env.records.writing import BatchRecorder
from chinese_ten_env.sim.agents import AgentFailure, Watcher, play_out
from chinese_ten_env.sim.array import GameArray, Rows

from ..global_rngs import seeded_global_rngs
from ..kernels.luck import gain_watcher
from ..user_code.scope import inputs_of, watching
from .clock import watched_clock
from .failures import locate
from .outcomes import Outcome
from .pairings import Conditions, Pairing, Seatings
from .timing import Announcer, Timed

# More orders of the stock remove more luck, and cost next to nothing where the agents are slow.
_STOCK_ORDERS, _ORDERS_BESIDE_SEARCH = 32, 256


class AgentError(InputError):
    """An agent raised or played an illegal card. The message says where, and how to repeat it."""


@dataclass(frozen=True)
class Job:
    pairing: Pairing
    conditions: Conditions
    deals: range

    def __str__(self) -> str:
        names = " against ".join(entrant.name for entrant in self.pairing.entrants)
        again = f" To play them in one process, run: {self._command}" if self._command else ""
        return f"{names}, from {self.conditions.unit} {self.deals[0]} to {self.deals[-1]}.{again}"

    def __call__(self) -> Outcome:
        array = self._deal()
        try:
            return self._play(array)
        except AgentFailure as failure:
            raise AgentError(self._explain(failure, array)) from failure.__cause__

    @property
    def _numbers(self) -> Rows:
        """Each game's deal."""
        return np.repeat(self.deals, len(self._seatings))

    @property
    def _draws(self) -> Rows:
        """Each game's place in the seed's streams of deals and of chance."""
        if self.pairing.is_duplicate:
            return self._numbers
        # An agent that can't be copied must not meet a deal twice, here or in another pairing.
        purpose = f"deals of {[each.name for each in self.pairing.entrants]!a} {self._seatings}"
        starts = stream(self.conditions.seed, purpose, np.arange(len(self._seatings))) >> 2
        return self._numbers + np.tile(starts.astype(np.int64), len(self.deals))

    @property
    def _seatings(self) -> Seatings:
        return self.pairing.seatings

    @property
    def _episode_keys(self) -> NDArray[np.uint64]:
        """One for each game. Users' agents may remember, so for them pairings differ too."""
        entrants, size = self.pairing.entrants, len(self.pairing.seatings)
        names = [] if all(each.player for each in entrants) else [each.name for each in entrants]
        games = np.arange(self.deals.start * size, self.deals.stop * size)
        return stream(self.conditions.seed, f"episodes {names!a}", games)

    @property
    def _command(self) -> str | None:
        first, last = self.deals[0], self.deals[-1]
        span = str(first) if first == last else f"{first}-{last}"
        return self.pairing.command and f"{self.pairing.command} --only {span}"

    def _deal(self) -> GameArray:
        return self.conditions.deal(self._draws)

    def _play(self, array: GameArray) -> Outcome:
        conditions, entrants, numbers = self.conditions, self.pairing.entrants, self._draws
        seating = np.tile(self._seatings, (len(self.deals), 1))
        scores, watchers = {}, list[Watcher]()
        if conditions.remove_luck:
            gains = scores["gains"] = np.zeros(seating.shape, np.int32)
            keys = stream(conditions.seed, "luck", numbers)
            orders = _ORDERS_BESIDE_SEARCH if self.pairing.searches else _STOCK_ORDERS
            watchers.append(gain_watcher(array, self.pairing.base_policy, orders, keys, gains))
        if log := conditions.record and BatchRecorder(array):
            watchers.append(log.watch)

        seed = int(stream(conditions.seed, "jobs", numbers[:1])[0]) >> 32
        ours = all(entrant.player for entrant in entrants)
        with ExitStack() as stack:
            announcer, scopes = None, stack.enter_context(watching())
            if not ours:
                announcer = Announcer(
                    stack.enter_context(watched_clock()), conditions, self._deal_of_episode()
                )
                stack.enter_context(seeded_global_rngs(seed))
            agents, places = self._seated_agents(seed, announcer)
            keys = stream(conditions.seed, "agents", numbers)
            try:
                options: Any = {"episode_keys": self._episode_keys, "forfeit": conditions.forfeit}
                play_out(array, agents, places, keys, watchers, **options)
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
        effort = np.zeros((len(entrants), 2))
        for agent in agents:
            effort[agent.entrant] += agent.seconds, agent.moves
        return Outcome(
            {name: array.reshape(shape) for name, array in scores.items()},
            effort,
            log.lines([[names[i] for i in seats] for seats in seating.tolist()]) if log else b"",
            inputs_of(scopes),
        )

    def _seated_agents(self, seed: int, announcer: Announcer | None) -> tuple[list[Timed], Rows]:
        """The agents, and their indices[game, seat].

        Each seat of each seating has its own copy of a user's agent, which so sees one hand a deal.
        """
        agents: list[Timed] = []
        places, rules = np.empty(np.shape(self._seatings), np.int64), self.conditions.rules
        for index, entrant in enumerate(self.pairing.entrants):
            seats = np.equal(self._seatings, index)
            if entrant.player or not announcer:
                places[seats] = len(agents)
                agents.append(Timed(entrant.agent(rules, seed), entrant.name, index, None))
                continue
            for seating, seat in np.argwhere(seats).tolist():
                with announcer.clock.running(entrant.name, "its import"):
                    make = entrant.kept_copy(self.pairing.id, (index, seating, seat), self.deals)
                with announcer.clock.running(entrant.name, "its constructor"):
                    agent = make(rules, (seed + seat) % 2**32)
                places[seating, seat] = len(agents)
                agents.append(Timed(agent, entrant.name, index, announcer))
        return agents, np.tile(places, (len(self.deals), 1))

    def _deal_of_episode(self) -> dict[int, int]:
        keys, numbers = self._episode_keys, self._numbers.tolist()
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
