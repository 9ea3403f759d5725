"""What an agent is, and asking one for its cards."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError, brief, describe_error
from ..engine.masks import choose_uniformly
from .array import Cards, GameArray, IllegalAction, Rows

Seeds = NDArray[np.int64]


@runtime_checkable
class Agent(Protocol):
    """Anything that picks one card for each row of a batch.

    With `seeds`, a row's choice must depend on that row and its seed alone.
    """

    def act(self, observations: Any, masks: Any, seeds: Any = None) -> NDArray[np.int64]: ...


class RandomPlay:
    def act(self, observations: Any, masks: Any, seeds: Any = None) -> Cards:
        actions = np.empty(len(masks), np.int64)
        choose_uniformly(masks, seeds, actions)
        return actions


class AgentFailure(InputError):
    """An agent that was asked about `rows` raised, or gave no legal card. No game has moved.

    `row` is the game with an illegal card; otherwise it is None, and the cause is the agent's.
    """

    def __init__(self, reason: str, rows: Rows, seeds: Seeds, row: int | None = None) -> None:
        super().__init__(reason, rows, seeds, row)
        self.reason, self.rows, self.seeds, self.row = reason, rows, seeds, row

    def __str__(self) -> str:
        return f"An agent failed. {self.reason}"


def checked_agent(agent: object, role: str) -> Agent:
    if isinstance(agent, type) or not isinstance(agent, Agent):
        raise InputError(
            f"{role} is an object with an act method, not {brief(agent)}. "
            "Make one with chinese_ten_agents.make_agent."
        )
    return agent


def ask(agent: Agent, array: GameArray, rows: Rows, seeds: Seeds) -> Cards:
    """The agent's cards for the movers of `rows`, checked."""
    answer = None
    try:
        # Every array that the agent gets is new and is never read again: it may change them.
        answer = [agent.act(*array.observe(rows), seeds.copy())]
        return array.checked_cards(rows, answer[0])
    except (Exception, SystemExit) as error:
        if answer and isinstance(error, IllegalAction):
            raise AgentFailure(error.reason, rows, seeds, error.row) from None
        raise AgentFailure(failure_reason(error), rows, seeds) from error


def failure_reason(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"It raised {describe_error(error)}."
