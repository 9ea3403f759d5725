"""Playing many games to their end, with an agent in each seat."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..core.seeding import agent_seeds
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
) -> None:
    """Finish every game. `seating[game, seat]` indexes `agents`; `agent_keys` seed their rngs."""
    decisions = np.zeros(len(seating), np.int64)
    while len(live := array.running()):
        to_move = seating[live, array.mover[live]]
        for index, agent in enumerate(agents):
            if len(rows := live[to_move == index]):
                cards = ask(agent, array, rows, agent_seeds(agent_keys[rows], decisions[rows]))
                for watch in watchers:
                    watch(rows, cards)
                array.apply(rows, cards, stop_at_deal_end=stop_at_deal_end)
        decisions += 1
