"""Finding the position in which an agent failed."""

import traceback

from chinese_ten_env.core.view import View
from chinese_ten_env.sim.agents import Agent, AgentFailure, ask
from chinese_ten_env.sim.array import GameArray


def locate(failure: AgentFailure, agent: Agent, array: GameArray) -> tuple[int, str]:
    """The row of a batch that made the agent fail, and the reason."""
    rows, seeds, reason = failure.rows, failure.seeds, failure.reason
    if failure.row is not None or failure.__cause__ is None:
        return failure.row or 0, reason
    observations = array.observe(rows)[0]
    # A function still holds its View. That finds the row even if it would not fail twice.
    for frame, _ in traceback.walk_tb(failure.__cause__.__traceback__):
        for view in (value for value in frame.f_locals.values() if isinstance(value, View)):
            if (same := (observations == view.observation).all(axis=1)).any():
                return int(rows[same.argmax()]), reason
    for index, row in enumerate(rows.tolist()):
        one = slice(index, index + 1)
        episodes = None if failure.episodes is None else failure.episodes[one]
        try:
            ask(agent, array, rows[one], seeds[one], episodes)
        except AgentFailure as alone:
            if alone.row is None:
                return row, reason
    together = f"It had {len(rows)} positions at once and fails on none alone; this is the first."
    return int(rows[0]), f"{reason} {together}"
