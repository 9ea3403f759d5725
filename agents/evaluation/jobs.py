"""A job: some deals of one pairing, which give the same outcome in any process."""

import dataclasses
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.cards import card_names
from chinese_ten_env.engine.state import STATE
from chinese_ten_env.seeding import stream
from chinese_ten_env.tables import Rows, Tables

from .entrants import global_chance
from .luck.playouts import add_gains
from .outcomes import Outcome
from .pairings import Conditions, Pairing
from .playing import Misplay, Watcher, play_out
from .recording import GameLog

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
        return f"{names}, from {self._unit} {self.deals[0]} to {self.deals[-1]}.{again}"

    def __call__(self) -> Outcome:
        tables = self._deal()
        try:
            return self._play(tables)
        except Misplay as misplay:
            raise AgentError(self._explain(misplay, tables)) from misplay.__cause__

    @property
    def _numbers(self) -> Rows:
        """Each game's deal."""
        return np.repeat(self.deals, len(self.pairing.seatings))

    @property
    def _unit(self) -> str:
        return "deal" if self.conditions.match == 1 else "match"

    @property
    def _command(self) -> str | None:
        first, last = self.deals[0], self.deals[-1]
        span = str(first) if first == last else f"{first}-{last}"
        return self.pairing.command and f"{self.pairing.command} --only {span}"

    def _deal(self) -> Tables:
        return self.conditions.deal(self._numbers)

    def _play(self, tables: Tables) -> Outcome:
        conditions, entrants, numbers = self.conditions, self.pairing.entrants, self._numbers
        seating = np.tile(self.pairing.seatings, (len(self.deals), 1))
        scores, watchers = {}, list[Watcher]()
        if conditions.remove_luck:
            gains = scores["gains"] = np.zeros(seating.shape, np.int32)
            keys, pair = stream(conditions.seed, "luck", numbers), np.zeros(2, STATE)
            orders = _ORDERS_BESIDE_SEARCH if self.pairing.searches else _STOCK_ORDERS
            shared = (tables.games, tables.setups, orders, pair, keys)
            watchers.append(partial(add_gains, *shared, gains=gains))
        if log := conditions.record and GameLog(tables):
            watchers.append(log.watch)

        seed = int(stream(conditions.seed, "jobs", numbers[:1])[0]) >> 32
        ours = all(entrant.player for entrant in entrants)
        for entrant in entrants:  # Only a process's first job imports, so that must use no seed.
            entrant.load()
        with nullcontext() if ours else global_chance(seed):
            agents = [entrant.agent(conditions.rules, seed) for entrant in entrants]
            keys = stream(conditions.seed, "agents", numbers)
            effort = play_out(tables, agents, seating, keys, watchers)

        scores["points"] = tables.points.astype(np.int16 if conditions.match == 1 else np.int32)
        if conditions.match > 1:
            scores["deals_won"] = tables.games["deals_won"][:, : conditions.players].copy()
        shape = (len(self.deals), -1, conditions.players)
        names = [entrant.name for entrant in entrants]
        return Outcome(
            {name: array.reshape(shape) for name, array in scores.items()},
            effort,
            log.lines([[names[i] for i in seats] for seats in seating.tolist()]) if log else b"",
        )

    def _explain(self, misplay: Misplay, tables: Tables) -> str:
        place, seating = divmod(misplay.row, len(self.pairing.seatings))
        game = tables.game(misplay.row)
        view, seat = game.view(), game.mover or 0
        names = [self.pairing.entrants[index].name for index in self.pairing.seatings[seating]]
        turn = (len(view.history) - (view.pending is not None)) // 2 + 1
        when = f"turn {turn}" if view.deals == 1 else f"deal {view.deals_done + 1}, turn {turn}"
        lines = [
            f"{names[seat]} failed in {self._unit} {self.deals[place]} of seed "
            f"{self.conditions.seed}, in seat {seat}, at {when}. {misplay.reason}",
            f"  seats: {', '.join(names)}",
            f"  hand:  {card_names(view.hand) or 'empty'}",
            f"  table: {card_names(view.table) or 'empty'}",
        ]
        if view.pending is not None:
            lines.append(f"  to pick a match for: {view.pending}")
        lines.append(f"  legal: {card_names(view.legal)}")
        if self._command:
            alone = dataclasses.replace(self, deals=self.deals[place : place + 1])
            # An agent with memory or chance of its own may need the whole job to fail again.
            shortest = alone if alone.deals != self.deals and alone._fails() else self
            lines += ["To reproduce it, run:", f"  {shortest._command}"]
        return "\n".join(lines)

    def _fails(self) -> bool:
        try:
            self._play(self._deal())
        except Misplay:
            return True
        return False
