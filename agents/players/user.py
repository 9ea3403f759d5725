"""Users' own agents: a function of a `View`, or a class."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Agent, InputError, View
from chinese_ten_env.core.errors import brief, describe_error
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.sim.agents import FORGIVING, Seeds, card_or_none, takes_episodes

from ..user_code import Code, load_code
from ..user_code.scope import keeping_working_folder
from .base import Masks, Observations, Player

ANNOUNCE_MOVE = ContextVar[Callable[[int | None], None]]("announce_move", default=lambda _: None)
"""Is told the seed of each row that a function is about to be asked, and None after the last."""


class FunctionPlayer(Player):
    """Calls `function(view)`, or `function(view, rng)` if it has a parameter of that name."""

    def __init__(self, name: str, function: Callable[..., Any], seed: int | None) -> None:
        super().__init__(name, seed)
        self._function = function
        self._wants_rng = "rng" in inspect.signature(function).parameters

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> NDArray[np.int64]:
        cards, announce = [], ANNOUNCE_MOVE.get()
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


class ImportedAgent:
    """An agent from `file.py:name` or `module:name`. A copy or a worker imports it again."""

    def __init__(
        self, spec: str, rules: CompleteRules, seed: int | None, code: Code | None = None
    ) -> None:
        self.name, self._rules, self.code = spec, rules, code or load_code(spec)
        where, _, name = spec.rpartition(":")
        is_file = where.lower().endswith(".py")  # A copy may be made in another working folder.
        self._spec = f"{self.code.module.__file__}:{name}" if is_file else spec
        with self.code.scope.loading():
            self._take(as_agent(self.code.thing, spec, rules, seed))

    def _take(self, agent: Agent) -> None:
        self._agent = agent
        own_act = ["act"] * takes_episodes(agent)  # Callers go by its signature.
        for optional in ("preferences", "preference_unit", "probabilities", *own_act):
            if hasattr(agent, optional):
                member = getattr(agent, optional)
                setattr(
                    self, optional, self.code.scope.active()(member) if callable(member) else member
                )

    def anew(self, seed: int) -> "ImportedAgent":
        """A new instance, if the spec names a class."""
        if self._rules and isinstance(self.code.thing, type):
            return ImportedAgent(self.name, self._rules, seed, self.code)
        return self

    def __repr__(self) -> str:
        return self.name

    def __getstate__(self) -> tuple[str, bytes]:
        import cloudpickle

        with self.code.scope.active():
            return self._spec, cloudpickle.dumps(
                {"name": self.name, "_agent": self._agent, "_rules": self._rules}
            )

    def __setstate__(self, state: tuple[str, bytes]) -> None:
        import cloudpickle

        self._spec, self.code = state[0], load_code(state[0])  # The pickle refers to its modules.
        with self.code.scope.active():
            attributes = cloudpickle.loads(state[1])
        self.name, self._rules = attributes["name"], attributes.get("_rules")
        self._take(attributes["_agent"])

    def act(self, observations: Any, masks: Any, seeds: Any = None) -> NDArray[np.int64]:
        with self.code.scope.active():
            return self._agent.act(observations, masks, seeds)


def as_agent(thing: Any, name: str, rules: CompleteRules, seed: int | None) -> Agent:
    """An agent from an agent, a function of a `View`, or a class of either."""
    if isinstance(thing, type):
        offered = {"players": rules.players, "rules": rules, "seed": seed}
        wanted = inspect.signature(thing).parameters
        try:
            with keeping_working_folder():
                thing = thing(**{key: value for key, value in offered.items() if key in wanted})
        except (Exception, SystemExit) as error:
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
