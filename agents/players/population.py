"""A population: one member is drawn for each seat and episode."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.seeding import agent_seeds, draw_cards, stream
from chinese_ten_env.sim.agents import Agent, Seeds, call_agent, replied_cards

from ..models.features import dealt_hands
from .base import Masks, Observations, Player


class PopulationPlayer(Player):
    """It keeps no state: the episode's id seeds the draw of the member."""

    def __init__(
        self, name: str, members: Sequence[Agent], weights: Sequence[float], seed: int | None = 0
    ) -> None:
        super().__init__(name, seed)
        self.members, self.shares = list(members), np.divide(weights, sum(weights))
        self._secret = int(self._rng.integers(1 << 63))

    def act(
        self, observations: Any, masks: Any, seeds: Any = None, episodes: Any = None
    ) -> NDArray[np.int64]:
        """Without `episodes`, the hand as dealt is the id, so a member still plays a whole deal."""
        observations, masks, seeds = self._checked(observations, masks, seeds)
        if episodes is None:
            return self._choose(observations, masks, seeds)
        ids = np.asarray(episodes)
        if ids.shape != seeds.shape or (len(ids) and ids.dtype.kind not in "iu"):
            raise InputError(f"Expected a whole-number episode for each row, shape {seeds.shape}.")
        return self._ask_members(observations, masks, seeds, ids.astype(np.int64))

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> NDArray[np.int64]:
        ids = stream(self._secret, "members", dealt_hands(observations)).view(np.int64)
        return self._ask_members(observations, masks, seeds, ids)

    def _ask_members(
        self, observations: Observations, masks: Masks, seeds: Seeds, episodes: Seeds
    ) -> NDArray[np.int64]:
        drawn = draw_cards(self.shares[None], episodes)
        # New ids, or a population within this one would repeat the draw.
        episodes = agent_seeds(episodes.view(np.uint64), np.ones_like(episodes))
        cards = np.empty(len(seeds), np.int64)
        for index in np.unique(drawn):
            rows = np.flatnonzero(drawn == index)
            position = observations[rows], masks[rows], seeds[rows], episodes[rows]
            cards[rows] = replied_cards(call_agent(self.members[index], *position), len(rows))
        return cards


def members_of(agent: Agent) -> list[tuple[float, Agent]]:
    """A population's (share, member) pairs, flattened. Any other agent is its only member."""
    if not isinstance(agent, PopulationPlayer):
        return [(1.0, agent)]
    return [
        (float(share * part), each)
        for share, member in zip(agent.shares, agent.members, strict=True)
        for part, each in members_of(member)
    ]


def is_own_player(agent: Agent) -> bool:
    """Whether it runs only our own code, which keeps no state between moves."""
    return all(
        isinstance(each, Player)
        and type(each).__module__.startswith(f"{__package__}.")
        and not each.runs_users_code
        for _, each in members_of(agent)
    )
