"""The Gymnasium environment: one learner against any agents."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..core.errors import InputError
from ..core.rules import RulesLike
from ..core.setups import OPTIONS
from ..rendering import checked_render_mode, render_game
from ..sim.actions import card_number
from ..sim.array import IllegalAction
from . import spaces
from .options import METADATA, SoloOptions
from .solo_games import Opponents, SoloGames

Observation = NDArray[Any]


class SoloEnv(SoloOptions, gymnasium.Env[Observation, Any]):
    """What `gymnasium.make("chinese_ten/ChineseTen-v0")` returns."""

    metadata = dict(METADATA)  # noqa: RUF012

    def __init__(
        self,
        players: int = 2,
        rules: RulesLike = "standard",
        deals: int = 1,
        reward: str = "points",
        auto_capture: bool = False,
        illegal: str = "raise",
        render_mode: str | None = None,
        opponents: Opponents = None,
        seat: int | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        self._games = SoloGames(
            1, players, rules, deals, reward, auto_capture, illegal, opponents, seat, dtype
        )
        self._rows = self._games.array.all_rows
        self.render_mode = checked_render_mode(render_mode)
        self.observation_space = spaces.observation_space(self._games.dtype)
        self.action_space = spaces.action_space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self._games.reset(self._rows, seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return self._report()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        try:
            rewards, done = self._games.step(self._rows, [card_number(action)])
        except IllegalAction as error:
            raise InputError(error.reason) from None
        observation, info = self._report()
        return observation, float(rewards[0]), bool(done[0]), False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The learner's legal cards, under the name that sb3-contrib looks for."""
        return self._games.masks(self._rows)[0].astype(bool)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """An option is ours to refuse. Otherwise the outermost wrapper would keep the value."""
        return super().set_wrapper_attr(name, value, force=force or name in OPTIONS)

    def render(self) -> Any:
        game, seat = self._games.array.game(0), int(self._games.seats[0])
        return render_game(game, self.render_mode, seat)

    def _report(self) -> tuple[Observation, dict[str, Any]]:
        observations, masks = self._games.observe(self._rows)
        info = {key: values.item() for key, values in self._games.infos(self._rows).items()}
        if self.render_mode == "human":
            self.render()
        return observations[0], {**info, "action_mask": masks[0]}
