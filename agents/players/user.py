"""Users' own agents: a function of a `View`, or a class."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Agent, InputError, View
from chinese_ten_env.core.errors import brief, describe_error
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.sim.agents import FORGIVING, Seeds, card_or_none, takes_episodes

from ..user_code import load_object
from .base import Masks, Observations, Player


class FunctionPlayer(Player):
    """Calls `function(view)`, or `function(view, rng)` if it has a parameter of that name."""

    def __init__(self, name: str, function: Callable[..., Any], seed: int | None) -> None:
        super().__init__(name, seed)
        self._function = function
        self._wants_rng = "rng" in inspect.signature(function).parameters

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> NDArray[np.int64]:
        cards = []
        for observation, seed in zip(observations, seeds.view(np.uint64), strict=True):
            extra = {"rng": np.random.default_rng(seed)} if self._wants_rng else {}
            choice = self._function(View(observation), **extra)
            cards.append(card_or_none(choice))
            if cards[-1] < 0 and not FORGIVING.get():
                raise InputError(f"{self.name} returned {brief(choice)}. Return one of view.legal.")
        return np.array(cards, np.int64)


class ImportedAgent:
    """An agent from `file.py:name` or `module:name`. A copy or a worker imports it again."""

    def __init__(self, spec: str, rules: CompleteRules, seed: int | None) -> None:
        self.name = spec
        self._agent = as_agent(load_object(spec), spec, rules, seed)
        own_act = ["act"] * takes_episodes(self._agent)  # Callers go by its signature.
        for optional in ("preferences", "preference_unit", "probabilities", *own_act):
            if hasattr(self._agent, optional):
                setattr(self, optional, getattr(self._agent, optional))

    def __repr__(self) -> str:
        return self.name

    def __getstate__(self) -> tuple[str, bytes]:
        import cloudpickle

        return self.name, cloudpickle.dumps(vars(self))

    def __setstate__(self, state: tuple[str, bytes]) -> None:
        import cloudpickle

        load_object(state[0])  # The pickle refers to the module that this imports.
        vars(self).update(cloudpickle.loads(state[1]))

    def act(self, observations: Any, masks: Any, seeds: Any = None) -> NDArray[np.int64]:
        return self._agent.act(observations, masks, seeds)


def as_agent(thing: Any, name: str, rules: CompleteRules, seed: int | None) -> Agent:
    """An agent from an agent, a function of a `View`, or a class of either."""
    if isinstance(thing, type):
        offered = {"players": rules.players, "rules": rules, "seed": seed}
        wanted = inspect.signature(thing).parameters
        try:
            thing = thing(**{key: value for key, value in offered.items() if key in wanted})
        except Exception as error:
            raise InputError(
                f"Can't make {name}: {describe_error(error)}. "
                "A class may ask only for players, rules and seed."
            ) from error
    if isinstance(thing, Agent):
        return thing
    if callable(thing):
        return FunctionPlayer(name, thing, seed)
    raise InputError(
        f"{name} is not an agent. Give a function of a View, "
        "or a class with act(observations, masks, seeds=None)."
    )
