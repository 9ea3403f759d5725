"""What an agent is, and asking one for its cards."""

import inspect
from collections.abc import Hashable
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..core.cards import Card
from ..core.errors import InputError, brief, describe_error
from ..engine.calls import choose_uniformly
from ..engine.state import NO_CARD
from .actions import action_array
from .array import Cards, GameArray, IllegalAction, Rows

Seeds = NDArray[np.int64]


FORGIVING = ContextVar("forgiving", default=False)
"""While it is set, agents that wrap others pass on a reply that is no card as NO_CARD."""


@runtime_checkable
class Agent(Protocol):
    """Anything that picks one card for each row of a batch.

    With `seeds`, a row's choice must depend on that row and its seed alone. An `act` with a
    parameter `episodes` also gets an id for each row, which lasts through one seat's episode.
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

    def __init__(
        self, reason: str, rows: Rows, seeds: Seeds, episodes: Seeds | None, row: int | None = None
    ) -> None:
        super().__init__(reason, rows, seeds, episodes, row)
        self.episodes = episodes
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


def call_agent(
    agent: Any, observations: Any, masks: Any, seeds: Any, episodes: Seeds | None
) -> Any:
    """`act`, with `episodes` if it takes them. Where there are none, the seeds may stand in."""
    parameter = _episodes_parameter(agent)
    if parameter is None or (episodes is None and parameter.default is not parameter.empty):
        return agent.act(observations, masks, seeds)
    ids = seeds if episodes is None else episodes
    return agent.act(observations, masks, seeds, episodes=None if ids is None else np.array(ids))


def takes_episodes(agent: Agent) -> bool:
    return _episodes_parameter(agent) is not None


def _episodes_parameter(agent: Any) -> inspect.Parameter | None:
    act = getattr(agent.act, "__func__", agent.act)
    return _cached_parameter(act) if isinstance(act, Hashable) else None


@lru_cache(maxsize=256)
def _cached_parameter(act: Any) -> inspect.Parameter | None:
    try:
        return inspect.signature(act).parameters.get("episodes")
    except (TypeError, ValueError):  # Compiled code may have no signature.
        return None


def ask(
    agent: Agent,
    array: GameArray,
    rows: Rows,
    seeds: Seeds,
    episodes: Seeds | None = None,
    forfeit: bool = False,
) -> Cards:
    """The agent's cards for the movers of `rows`, checked.

    With `forfeit` any bad reply comes back as an illegal card, which forfeits when it is applied.
    """
    answer, before = None, FORGIVING.set(forfeit)
    try:
        # Every array that the agent gets is new and is never read again: it may change them.
        answer = [call_agent(agent, *array.observe(rows), seeds.copy(), episodes)]
        if not forfeit:
            return array.checked_cards(rows, answer[0])
        cards = replied_cards(answer[0], len(rows))
        return np.where(cards == NO_CARD, array.observe(rows)[1].argmin(axis=1), cards)
    except (Exception, SystemExit) as error:
        if answer and isinstance(error, IllegalAction):
            raise AgentFailure(error.reason, rows, seeds, episodes, error.row) from None
        raise AgentFailure(failure_reason(error), rows, seeds, episodes) from error
    finally:
        FORGIVING.reset(before)


def replied_cards(answer: Any, rows: int) -> Cards:
    """An agent's answer as an array. Even when forgiving, it must have a reply for each row."""
    if not FORGIVING.get():
        return action_array(answer, rows)
    replies = answer if isinstance(answer, list | tuple) else np.atleast_1d(answer)
    return action_array([card_or_none(reply) for reply in replies], rows)


def card_or_none(reply: Any) -> int:
    try:
        return int(Card(reply))
    except InputError:
        return NO_CARD


def failure_reason(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"It raised {describe_error(error)}."
