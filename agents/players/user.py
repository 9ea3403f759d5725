"""Users' own agents: a function of a `View`, or a class."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Agent, InputError, View
from chinese_ten_env.core.errors import brief, describe_error
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.sim.agents import FORGIVING, Seeds, card_or_none, takes_episodes

from ..user_code.copies import Code, dumps, parameters_of
from ..user_code.scope import keeping_working_folder
from .base import Masks, Observations, Player
from .population import is_own_player

_LISTENER = ContextVar[Callable[[int | None], None]]("move_listener", default=lambda _: None)


@contextmanager
def announcing_moves(listener: Callable[[int | None], None]) -> Iterator[None]:
    """Tell `listener` each row's seed before a function is asked about it, and None at the end."""
    before = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(before)


class FunctionPlayer(Player):
    """Calls `function(view)`, or `function(view, rng)` if it has a parameter of that name."""

    runs_users_code = True

    def __init__(self, name: str, function: Callable[..., Any], seed: int | None) -> None:
        super().__init__(name, seed)
        self._function = function
        self._wants_rng = "rng" in parameters_of(function)

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> NDArray[np.int64]:
        cards, announce = [], _LISTENER.get()
        for observation, seed in zip(observations, seeds.view(np.uint64), strict=True):
            extra = {"rng": np.random.default_rng(seed)} if self._wants_rng else {}
            view = View(observation)
            announce(int(seed))
            choice = self._function(view, **extra)
            cards.append(card_or_none(choice))
            if cards[-1] < 0 and not FORGIVING.get():
                raise InputError(f"{self.name} returned {brief(choice)}. Return one of view.legal.")
        announce(None)
        return np.array(cards, np.int64)


class ScopedAgent:
    """An agent made of a user's code, which it calls within that code's scope."""

    def __init__(self, name: str, code: Code, agent: Agent) -> None:
        self.name, self.code, self._agent = name, code, agent
        own_act = ["act"] * takes_episodes(agent)  # Callers go by its signature.
        for optional in ("preferences", "preference_unit", "probabilities", *own_act):
            if hasattr(agent, optional):
                member = getattr(agent, optional)
                setattr(self, optional, code.scope.active()(member) if callable(member) else member)

    @property
    def holds_weights(self) -> bool:
        """Whether its code is a network's class, and so does not make the agent by itself."""
        return is_own_player(self._agent)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a worker, imports the code again."""
        with self.code.scope.active():
            pickles = dumps(self.code.original), dumps(self._agent)
        return _unpickled, (self.name, *pickles)

    def act(self, observations: Any, masks: Any, seeds: Any = None) -> NDArray[np.int64]:
        with self.code.scope.active():
            return self._agent.act(observations, masks, seeds)


def _unpickled(name: str, original: bytes, agent: bytes) -> ScopedAgent:
    code = cloudpickle.loads(original).copy()
    with code.scope.active():  # The pickle refers to its modules.
        return ScopedAgent(name, code, cloudpickle.loads(agent))


def as_agent(value: Any, name: str, rules: CompleteRules, seed: int | None) -> Agent:
    """An agent from an agent, a function of a `View`, or a class of either."""
    if isinstance(value, type):
        offered = {"players": rules.players, "rules": rules, "seed": seed}
        wanted = parameters_of(value)
        try:
            with keeping_working_folder():
                value = value(**{key: value for key, value in offered.items() if key in wanted})
        except (Exception, SystemExit) as error:
            raise InputError(
                f"Can't make {name}: {describe_error(error)}. "
                "A class may ask only for players, rules and seed."
            ) from error
    if isinstance(value, Agent):
        return value
    if callable(value):
        return FunctionPlayer(name, value, seed)
    raise InputError(
        f"{name} is not an agent. Give a function of a View, "
        "or a class with act(observations, masks, seeds=None)."
    )
