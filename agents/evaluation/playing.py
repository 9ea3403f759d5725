"""Playing many games to their end, with an agent in each seat."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Agent
from chinese_ten_env.engine.state import NOBODY
from chinese_ten_env.seeding import agent_seeds
from chinese_ten_env.tables import Tables


def play_out(
    tables: Tables,
    agents: Sequence[Agent],
    seating: NDArray[np.int64],
    agent_keys: NDArray[np.uint64],
) -> None:
    """Finish every game. `seating[game, seat]` indexes `agents`; `agent_keys` seed their chance."""
    decisions = np.zeros(len(seating), np.int64)
    while len(live := np.flatnonzero(tables.mover != NOBODY)):
        to_move = seating[live, tables.mover[live]]
        for index, agent in enumerate(agents):
            if len(rows := live[to_move == index]):
                seeds = agent_seeds(agent_keys[rows], decisions[rows])
                tables.step(rows, agent.act(*tables.observe(rows), seeds))
        decisions += 1
