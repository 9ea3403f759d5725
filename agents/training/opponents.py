"""Whom the learner meets: itself, its past snapshots, and fixed agents."""

import copy
from dataclasses import dataclass

import numpy as np

from chinese_ten_env import Agent
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules

from ..models.networks import Network
from ..players.specs import make_agent
from .config import OpponentsConfig

LEARNER = -1

# Few enough that each still plays its games as one sizeable batch.
_SNAPSHOTS_AT_ONCE = 3
# A snapshot's margin is a running mean over about this many deals.
_MEMORY = 2000


@dataclass
class Snapshot:
    network: Network
    step: int
    margin: float = 0.0
    """The learner's, against it."""


@dataclass
class Lineup:
    """One update's games. Against anyone else the learner plays a deal from every seat."""

    deals: Array
    """Each game's deal, numbered from 0."""
    seating: Array
    """[game, seat]: LEARNER, or an index of `rivals`."""
    rivals: list[Snapshot | Agent]


class Opponents:
    def __init__(self, config: OpponentsConfig, rules: CompleteRules) -> None:
        self._config, self._players = config, rules.players
        self._fixed = [make_agent(spec, self._players, rules) for spec in config.agents]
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
        return 0.9 * weights / weights.sum() + 0.1 * uniform  # No margin goes stale for good.

    def lineup(self, games: int, rng: np.random.Generator) -> Lineup:
        config, players = self._config, self._players
        rivals: list[Snapshot | Agent] = list(self._fixed)
        shares = [config.fixed / len(self._fixed) for _ in self._fixed]
        if config.pool:
            drawn = rng.choice(len(self.pool), _SNAPSHOTS_AT_ONCE, p=self.chances())
            rivals += [self.pool[index] for index in drawn]
            shares += [config.pool / len(drawn)] * len(drawn)
        chances = np.array([config.current, *shares]) / (config.current + sum(shares))
        own, *rival_deals = rng.multinomial(games // players, chances)

        rival = np.repeat(np.arange(len(rivals)), np.array(rival_deals, np.int64) * players)
        learner_sits = np.arange(len(rival))[:, None] % players == np.arange(players)
        seating = np.where(learner_sits, LEARNER, rival[:, None])
        deals = np.arange(own * players + len(rival))
        deals[: len(rival)] //= players
        return Lineup(
            deals, np.vstack([seating, np.full((own * players, players), LEARNER)]), rivals
        )

    def note_results(self, lineup: Lineup, margins: Array) -> None:
        """Take in margins[game, seat]."""
        own = np.where(lineup.seating == LEARNER, margins, 0).sum(axis=1)
        for index, rival in enumerate(lineup.rivals):
            met = own[(lineup.seating == index).any(axis=1)]
            if isinstance(rival, Snapshot) and len(met):
                share = min(len(met) / self._players / _MEMORY, 1)
                rival.margin += share * (float(met.mean()) - rival.margin)


def frozen_copy(network: Network) -> Network:
    frozen = copy.deepcopy(network).eval().requires_grad_(False)
    frozen.zero_grad()
    return frozen
