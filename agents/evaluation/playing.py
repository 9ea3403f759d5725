"""Playing many games to their end, with an agent in each seat."""

import time
import traceback
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Agent, InputError, View
from chinese_ten_env.actions import action_array, why_illegal
from chinese_ten_env.engine.calls import first_illegal
from chinese_ten_env.engine.state import NOBODY
from chinese_ten_env.seeding import agent_seeds
from chinese_ten_env.tables import Rows, Tables

from ..players.user_code import describe_error

Cards = NDArray[np.int64]
Watcher = Callable[[Rows, Cards], None]
"""Is shown rows and their legal cards, just before these are applied."""


class Misplay(InputError):
    """The agent to move at `row` raised, or gave no legal card. The game is as it saw it."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row, self.reason = row, reason

    def __str__(self) -> str:
        return f"An agent failed. {self.reason}"


def play_out(
    tables: Tables,
    agents: Sequence[Agent],
    seating: NDArray[np.int64],
    agent_keys: NDArray[np.uint64],
    watchers: Sequence[Watcher] = (),
) -> NDArray[np.float64]:
    """Finish every game. `seating[game, seat]` indexes `agents`; `agent_keys` seed their chance.

    Returns effort[agent]: its seconds and its moves.
    """
    effort = np.zeros((len(agents), 2))
    decisions = np.zeros(len(seating), np.int64)
    while len(live := np.flatnonzero(tables.mover != NOBODY)):
        to_move = seating[live, tables.mover[live]]
        for index, agent in enumerate(agents):
            if len(rows := live[to_move == index]):
                seeds = agent_seeds(agent_keys[rows], decisions[rows])
                cards, seconds = _ask(agent, tables, rows, seeds)
                effort[index] += seconds, len(rows)
                for watch in watchers:
                    watch(rows, cards)
                tables.step(rows, cards)
        decisions += 1
    return effort


def _ask(agent: Agent, tables: Tables, rows: Rows, seeds: NDArray[np.int64]) -> tuple[Cards, float]:
    # Every array that the agent gets is new and is never read again: it may keep or change them.
    observations, masks = tables.observe(rows)
    started = time.perf_counter()
    try:
        answer = agent.act(observations, masks, seeds.copy())
        seconds = time.perf_counter() - started
        cards = action_array(answer, len(rows))
    except (Exception, SystemExit) as error:
        raise _locate(error, agent, tables, rows, seeds) from error
    if (index := first_illegal(tables.games, tables.setups, rows, cards, False)) >= 0:
        row = int(rows[index])
        raise Misplay(row, why_illegal(tables.games[row:], tables.setups, int(cards[index])))
    return cards, seconds


def _locate(
    error: BaseException, agent: Agent, tables: Tables, rows: Rows, seeds: NDArray[np.int64]
) -> Misplay:
    """The row of a batch that made the agent raise."""
    reason = str(error) if isinstance(error, InputError) else f"It raised {describe_error(error)}."
    observations, masks = tables.observe(rows)
    # A function still holds its View. That finds the row even if it would not fail twice.
    for frame, _ in traceback.walk_tb(error.__traceback__):
        for view in (value for value in frame.f_locals.values() if isinstance(value, View)):
            if (same := (observations == view.observation).all(axis=1)).any():
                return Misplay(int(rows[same.argmax()]), reason)
    for index, row in enumerate(rows.tolist()):
        alone = slice(index, index + 1)
        try:
            action_array(agent.act(observations[alone], masks[alone], seeds[alone]), 1)
        except (Exception, SystemExit):
            return Misplay(row, reason)
    return Misplay(
        int(rows[0]),
        f"{reason} It had {len(rows)} positions at once and fails on none alone; "
        "this is the first.",
    )
