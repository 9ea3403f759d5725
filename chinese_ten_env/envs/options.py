"""Assigning to a single-agent environment's options: `opponents` changes, the rest are refused."""

import sys
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper

from ..core.setups import OPTIONS, fixed_options, refuse_change
from ..rendering import RENDER_METADATA
from .solo_games import Opponents, SoloGames
from .spaces import observation_space

METADATA: dict[str, Any] = {"name": "chinese_ten_solo_v0", **RENDER_METADATA}


@fixed_options(*OPTIONS - {"opponents"})
class SoloOptions:
    _games: SoloGames

    @property
    def opponents(self) -> Opponents:
        """Those of the (first) game's next episode. Setting it changes every game's."""
        return self._games.opponents_of(0)

    @opponents.setter
    def opponents(self, opponents: Opponents) -> None:
        self._games.set_opponents([(self._games.array.all_rows, opponents)])


def _is_ours(env: Any) -> bool:
    """A vector shows its games' metadata or, from other processes, at least their space."""
    name = (getattr(env, "metadata", None) or {}).get("name")
    space = getattr(env, "observation_space", None)
    return name == METADATA["name"] or observation_space() == space


def forward_options(wrapper_class: Any, set_opponents: Callable[[Any, Opponents], None]) -> None:
    """Make a library's wrappers treat an assignment to an option as our environments do.

    They would keep the value and ignore it, and SB3's `set_attr` always lands on a `Monitor`.
    Nothing changes around other environments, or for an attribute that is the wrapper's own.
    """

    def assign(wrapper: Any, name: str, value: Any) -> None:
        if (
            name not in OPTIONS
            or sys._getframe(1).f_locals.get("self") is wrapper
            or name in dir(wrapper)
            or not _is_ours(wrapper.unwrapped)
        ):
            super(wrapper_class, wrapper).__setattr__(name, value)
        elif name == "opponents":
            set_opponents(wrapper, value)
        else:
            refuse_change(name)

    wrapper_class.__setattr__ = assign


for kind in (gymnasium.Wrapper, VectorWrapper):
    forward_options(kind, lambda wrapper, agents: setattr(wrapper.env, "opponents", agents))
for vector in (SyncVectorEnv, AsyncVectorEnv):
    forward_options(
        vector, lambda envs, agents: envs.set_attr("opponents", [agents] * envs.num_envs)
    )
