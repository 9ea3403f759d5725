"""What an agent is, how to ask one for its cards, and how to play games out with agents."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..core.cards import Card
from ..core.errors import InputError, brief, describe_error
from ..core.seeding import agent_seeds, episode_ids
from ..engine.calls import choose_uniformly
from ..engine.state import NO_CARD
from .array import Cards, GameArray, IllegalAction, Rows, action_array

Seeds = NDArray[np.int64]
Watcher = Callable[[Rows, Cards], None]
"""Is called with rows and their checked cards, just before these are applied."""

FORGIVING = ContextVar("forgiving", default=False)
"""True under illegal="forfeit". A reply that is no card then becomes NO_CARD, not an error."""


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

    `row` is the game that got an illegal card. If it is None, `__cause__` is the agent's error.
    """

    def __init__(
        self, reason: str, rows: Rows, seeds: Seeds, episodes: Seeds | None, row: int | None = None
    ) -> None:
        super().__init__(reason, rows, seeds, episodes, row)
        self.reason, self.rows, self.seeds = reason, rows, seeds
        self.episodes, self.row = episodes, row

    def __str__(self) -> str:
        return f"An agent failed. {self.reason}"


def checked_agent(agent: object, role: str) -> Agent:
    if isinstance(agent, type) or not isinstance(agent, Agent):
        raise InputError(
            f"{role} is an object with an act method, not {brief(agent)}. "
            "Make one with chinese_ten_agents.make_agent."
        )
    return agent


def for_each_seat(agents: Any, seats: int) -> list[Any]:
    """From one agent for all these seats, or a list with one for each."""
    listed = list(agents) if isinstance(agents, list | tuple) else [agents] * seats
    if len(listed) != seats:
        raise InputError(f"Give one agent for all, or a list of {seats}, not of {len(listed)}.")
    return listed


def call_agent(
    agent: Any, observations: Any, masks: Any, seeds: Any, episodes: Seeds | None
) -> Any:
    """Call `act`. If it requires `episodes` and there are none, the seeds serve as their ids."""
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
    """An agent's answer as an array. It must have a reply for each row, even if FORGIVING."""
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
