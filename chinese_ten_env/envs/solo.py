"""The Gymnasium environment: one learner against any agents. The vector ones share its base."""

import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper
from numpy.typing import NDArray

from ..core.errors import InputError
from ..core.setups import OPTIONS, fixed_options, refuse_change
from ..rendering import RENDER_METADATA, checked_render_mode, render_game
from ..sim.array import IllegalAction, Rows
from ..sim.game import card_number
from . import spaces
from .solo_games import Opponents, SoloGames

METADATA: dict[str, Any] = {"name": "chinese_ten_solo_v0", **RENDER_METADATA}


@fixed_options(*OPTIONS - {"opponents"})
class SoloBase:
    """What the Gymnasium environment and both vector environments have in common."""

    render_mode: str | None

    def _make_games(self, size: int, render_mode: str | None, options: dict[str, Any]) -> None:
        self._games = SoloGames(size, **options)
        self._rows = self._games.array.all_rows
        self.render_mode = checked_render_mode(render_mode)

    @property
    def opponents(self) -> Opponents:
        """Those of the (first) game's next episode. Setting it changes every game's."""
        return self._games.opponents_of(0)

    @opponents.setter
    def opponents(self, opponents: Opponents) -> None:
        self._games.set_opponents([(self._rows, opponents)])

    def action_masks(self) -> NDArray[np.bool_]:
        """Masks[game, card] of the legal cards, under the name that sb3-contrib looks for."""
        return self._games.observe(self._rows)[1].view(np.bool_)

    def _attributes(self, name: str, rows: Rows) -> list[Any]:
        """Each game's value. They share all attributes but `opponents`."""
        if name == "opponents":
            return [self._games.opponents_of(row) for row in rows]
        return [getattr(self, name)] * len(rows)

    def _render(self, rows: Rows) -> list[Any]:
        array, seats = self._games.array, self._games.seats
        return [render_game(array.game(row), self.render_mode, seats[row]) for row in rows]

    def _report(self, rows: Rows) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
        """The learners' observations, and their infos as one array for each key."""
        observations, masks = self._games.observe(rows)
        if self.render_mode == "human":
            self._render(rows)
        infos: dict[str, Any] = {**self._games.infos(rows), "action_mask": masks}
        return observations.astype(self._games.dtype, copy=False), infos


class SoloEnv(SoloBase, gymnasium.Env[NDArray[Any], Any]):
    """What `gymnasium.make("chinese_ten/ChineseTen-v0")` returns. `SoloGames` has the options."""

    metadata = dict(METADATA)  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._make_games(1, render_mode, options)
        self.observation_space = spaces.observation_space(self._games.dtype)
        self.action_space = spaces.action_space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        self._games.reset(self._rows, seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return self._observation_and_info()

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        try:
            rewards, done = self._games.step(self._rows, [card_number(action)])
        except IllegalAction as error:
            raise InputError(error.reason) from None
        observation, info = self._observation_and_info()
        return observation, float(rewards[0]), bool(done[0]), False, info

    def action_masks(self) -> NDArray[np.bool_]:
        return super().action_masks()[0]

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """Always set an option here. Otherwise the outermost wrapper would keep the value."""
        return super().set_wrapper_attr(name, value, force=force or name in OPTIONS)

    def render(self) -> Any:
        return self._render(self._rows)[0]

    def _observation_and_info(self) -> tuple[NDArray[Any], dict[str, Any]]:
        observations, infos = self._report(self._rows)
        masks = infos.pop("action_mask")
        info = {key: values.item() for key, values in infos.items()}
        return observations[0], {**info, "action_mask": masks[0]}


def _is_ours(env: Any) -> bool:
    """Recognised by its metadata or, for games in other processes, by its observation space."""
    name = (getattr(env, "metadata", None) or {}).get("name")
    space = getattr(env, "observation_space", None)
    return name == METADATA["name"] or spaces.observation_space() == space


def forward_options(wrapper_class: Any, set_opponents: Callable[[Any, Opponents], None]) -> None:
    """Make a library's wrappers treat an assignment to an option as our environments do.

    By default a wrapper keeps the value and nothing reads it, and SB3's `set_attr` assigns to a
    `Monitor` wrapper. Wrappers of other environments are unaffected, and so is an attribute that a
    wrapper already has or assigns to `self`.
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
