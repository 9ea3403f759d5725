"""Whom the learner meets: itself, its past snapshots, and fixed agents."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import numpy as np

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.sim.agents import AgentFailure, ask
from chinese_ten_env.sim.array import GameArray

from ..evaluation.clock import watched_clock
from ..evaluation.entrants import Entrant
from ..models.networks import Network, frozen_copy
from .config import Config
from .learner import Mixture
from .live import entrant_of

LEARNER = -1

# Few enough that each snapshot still plays a large batch.
_SNAPSHOTS_AT_ONCE = 3
# A snapshot's margin is a running mean over about this many deals.
_MEMORY = 2000


@dataclass
class Snapshot:
    network: Network
    step: int
    margin: float = 0.0
    """The learner's margin against it."""


class Fixed:
    """A user's agent is copied for each seat of each seating, so each copy sees one hand a deal."""

    def __init__(self, entrant: Entrant, rules: CompleteRules) -> None:
        self.entrant, self._players = entrant, rules.players
        self.is_users = not entrant.player
        count = rules.players * (rules.players - 1) if self.is_users else 1
        self._agents = [entrant.agent(rules, seed) for seed in range(count)]

    def cards(
        self, array: GameArray, rows: Array, episodes: Array, rng: np.random.Generator
    ) -> Array:
        """In a `Lineup`, the learner's seat is the row's number modulo the players."""
        learners, players = rows % self._players, self._players
        copies = learners * (players - 1) + (array.mover[rows] - learners - 1) % players
        copies, cards = copies % len(self._agents), np.empty(len(rows), np.int64)
        seeds = rng.integers(1 << 63, size=len(rows))
        with ExitStack() as stack:
            if self.is_users:
                clock = stack.enter_context(watched_clock())
                stack.enter_context(clock.running(self.entrant.name, "a training game"))
            for index in np.unique(copies):
                own, agent = copies == index, self._agents[index]
                try:
                    cards[own] = ask(agent, array, rows[own], seeds[own], episodes[own])
                except AgentFailure as failure:
                    fault = "failed" if failure.row is None else "played an illegal card"
                    raise InputError(
                        f"The opponent {self.entrant.name} {fault}. {failure.reason} "
                        "evaluate shows the position."
                    ) from failure
        return cards


@dataclass
class Lineup:
    """One update's games. Against anyone else the learner plays a deal from every seat."""

    deals: Array
    """Each game's deal, numbered from 0."""
    seating: Array
    """[game, seat]: LEARNER, or an index of `rivals`."""
    rivals: list[Snapshot | Fixed]

    @classmethod
    def of(
        cls,
        rivals: list[Snapshot | Fixed],
        rival_deals: Sequence[int],
        own_games: int,
        players: int,
    ) -> Self:
        """`rival_deals` against each rival, and then games with the learner in every seat."""
        rival = np.repeat(np.arange(len(rivals)), np.array(rival_deals, np.int64) * players)
        learner_sits = np.arange(len(rival))[:, None] % players == np.arange(players)
        seating = np.where(learner_sits, LEARNER, rival[:, None])
        deals = np.arange(own_games + len(rival))
        # An agent that can't be copied must not meet a deal twice.
        repeats = [not isinstance(each, Fixed) or each.entrant.can_be_copied for each in rivals]
        deals[: len(rival)] //= np.where(np.array(repeats, bool)[rival], players, 1)
        return cls(deals, np.vstack([seating, np.full((own_games, players), LEARNER)]), rivals)


class Opponents:
    def __init__(self, config: Config) -> None:
        self._config, self._players, rules = config.opponents, config.players, config.rules
        entrants = (entrant_of(spec, config.live, rules) for spec in self._config.agents)
        self.fixed = [Fixed(entrant, rules) for entrant in entrants]
        self.pool: list[Snapshot] = []

    def take_snapshot_if_due(self, network: Network, step: int) -> None:
        due = not self.pool or step - self.pool[-1].step >= self._config.pool_every
        if self._config.pool and due:
            self.pool.append(Snapshot(frozen_copy(network), step))
            del self.pool[: -self._config.pool_size]

    def chances(self) -> Array:
        """Of meeting each snapshot. For `hardest`, each point of margin divides it by e."""
        margins = np.array([snapshot.margin for snapshot in self.pool])
        uniform = np.full(len(margins), 1 / len(margins))
        if self._config.pool_sampling == "uniform":
            return uniform
        weights = np.exp(margins.min() - margins)
        return 0.9 * weights / weights.sum() + 0.1 * uniform  # So every margin stays up to date.

    def lineup(self, games: int, rng: np.random.Generator, own_rivals: Mixture) -> Lineup:
        """`own_rivals`, a learner's, take the place of the current policy in the other seats."""
        config, players, current = self._config, self._players, self._config.current
        rivals: list[Snapshot | Fixed] = list(self.fixed)
        weights = config.weights or [1.0] * len(rivals)
        shares = [config.fixed * weight / sum(weights) for weight in weights]
        if config.pool:
            drawn = rng.choice(len(self.pool), _SNAPSHOTS_AT_ONCE, p=self.chances())
            rivals += [self.pool[index] for index in drawn]
            shares += [config.pool / len(drawn)] * len(drawn)
        if own_rivals:
            odds = np.array([share for share, _ in own_rivals])
            counts = rng.multinomial(_SNAPSHOTS_AT_ONCE, odds / odds.sum())
            rivals += [Snapshot(own_rivals[index][1], 0) for index in np.flatnonzero(counts)]
            shares += (current * counts[counts > 0] / _SNAPSHOTS_AT_ONCE).tolist()
            current = 0.0
        chances = np.array([current, *shares]) / (current + sum(shares))
        own, *rival_deals = rng.multinomial(games // players, chances)
        return Lineup.of(rivals, rival_deals, own * players, players)

    def note_results(self, lineup: Lineup, margins: Array) -> None:
        """Take in margins[game, seat]."""
        own = np.where(lineup.seating == LEARNER, margins, 0).sum(axis=1)
        for index, rival in enumerate(lineup.rivals):
            met = own[(lineup.seating == index).any(axis=1)]
            if isinstance(rival, Snapshot) and len(met):
                share = min(len(met) / self._players / _MEMORY, 1)
                rival.margin += share * (float(met.mean()) - rival.margin)
