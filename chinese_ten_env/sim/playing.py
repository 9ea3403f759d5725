"""Playing many games to their end, with an agent in each seat."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..core.seeding import agent_seeds, episode_ids
from .agents import Agent, ask
from .array import Cards, GameArray, Rows

Watcher = Callable[[Rows, Cards], None]
"""Is shown rows and their legal cards, just before these are applied."""


def play_out(
    array: GameArray,
    agents: Sequence[Agent],
    seating: NDArray[np.int64],
    agent_keys: NDArray[np.uint64],
    watchers: Sequence[Watcher] = (),
    stop_at_deal_end: bool = False,
    episode_keys: NDArray[np.uint64] | None = None,
    forfeit: bool = False,
) -> None:
    """Finish every game. `seating[game, seat]` indexes `agents`; `agent_keys` seed their rngs.

    Where games share an agent key, `episode_keys` tell their episodes apart.
    """
    if episode_keys is None:
        episode_keys = agent_keys
    decisions = np.zeros(len(seating), np.int64)
    while len(live := array.running()):
        to_move = seating[live, array.mover[live]]
        for index, agent in enumerate(agents):
            if len(rows := live[to_move == index]):
                seeds = agent_seeds(agent_keys[rows], decisions[rows])
                episodes = episode_ids(episode_keys[rows], array.games["mover"][rows])
                cards = ask(agent, array, rows, seeds, episodes, forfeit)
                for watch in watchers:
                    watch(rows, cards)
                array.apply(rows, cards, stop_at_deal_end=stop_at_deal_end)
        decisions += 1
