"""A native Stable-Baselines3 vector environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import flag, whole_number
from chinese_ten_env.core.seeding import checked_seed
from chinese_ten_env.core.setups import deal_option, deck_of, refuse_change
from chinese_ten_env.envs import spaces
from chinese_ten_env.envs.solo import METADATA, SoloBase, SoloGames, forward_options_in_sb3
from chinese_ten_env.sim.array import Cards, Rows, action_array

from ..kernels.hidden import write_flip_luck

_METHODS = ("action_masks", "render", "set_wrapper_attr")

forward_options_in_sb3()


class _WithoutFlipLuck(SoloGames):
    def __init__(self, size: int, /, **options: Any) -> None:
        super().__init__(size, **options)
        in_points = str(options.get("reward", "points")).lower() in ("points", "dense")
        if not (in_points and options.get("auto_capture")):
            raise InputError("remove_flip_luck needs auto_capture, and the reward dense or points.")

    def _advance(self, rows: Rows, cards: Cards) -> None:
        array, luck = self.array, np.empty(len(rows))
        is_own = array.games["mover"][rows] == self.seats[rows]
        super()._advance(rows, cards)
        write_flip_luck(array.games, array.setups, rows, luck)
        self._unpaid_rewards[rows] -= luck * (is_own - 1 / array.players)


class ChineseTenVecEnv(SoloBase, VecEnv):
    """`num_envs` copies of the Gymnasium environment, with its options, in one compiled batch.

    Opponents get all their games in one call. A finished game is dealt again at once, and its
    info holds the `terminal_observation`.

    With `remove_flip_luck`, each flip pays what the mean card of the stock would have taken. That
    lowers the variance of the returns, and leaves their mean as it is.
    """

    def __init__(
        self,
        num_envs: int,
        *,
        seed: int | None = None,
        render_mode: str | None = None,
        remove_flip_luck: bool = False,
        **options: Any,
    ) -> None:
        kind = _WithoutFlipLuck if flag("remove_flip_luck", remove_flip_luck) else SoloGames
        self._play_in(kind(num_envs, **options), render_mode)
        self._actions: NDArray[np.int64] | None = None
        self.num_envs = len(self._rows)
        observation_space = self._games.observation_space()
        super().__init__(self.num_envs, observation_space, spaces.action_space())
        self.metadata = dict(METADATA)
        if seed is not None:
            self.seed(seed)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed the deals, seats and opponents of all games, from the next `reset` on.

        Each game gets a stream of its own. With SB3's usual `seed + index`, runs with
        neighbouring seeds would share nearly all their deals.
        """
        self._seeds = [checked_seed(seed)] * self.num_envs
        return list(self._seeds)

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Options for the next `reset`, such as a `deal`: one dict, or one for each game."""
        if isinstance(options, list) and len(options) != self.num_envs:
            raise InputError(
                f"Give one dict of options, or a list of {self.num_envs}, not of {len(options)}."
            )
        for own in options if isinstance(options, list) else [options]:
            if (deal := deal_option(own)) is not None:
                deck_of(deal, self._games.array.setups)  # Refused before any game resets.
        super().set_options(options)

    def reset(self) -> NDArray[Any]:
        if self._seeds[0] is not None:
            self._games.seed(self._rows, self._seeds[0])
        if any(self._options):
            for row, options in enumerate(self._options):
                self._games.reset(self._rows[row : row + 1], options=options)
        else:
            self._games.reset(self._rows)
        self._reset_seeds()
        self._reset_options()
        self._actions = None
        observations, self.reset_infos = self._observations_and_infos(self._rows)
        return observations

    def step_async(self, actions: Any) -> None:
        self._actions = action_array(actions, self.num_envs).copy()

    def step_wait(self) -> VecEnvStepReturn:
        actions, self._actions = self._actions, None
        if actions is None:
            raise InputError("No step is waiting. Call step(), or step_async() first.")
        rewards, done = self._games.step(self._rows, actions)
        observations, infos = self._observations_and_infos(self._rows)
        for info in infos:
            info["TimeLimit.truncated"] = False
        if len(ended := self._rows[done]):
            last_observations = observations[ended]
            self._games.reset(ended)
            observations[ended], first_infos = self._observations_and_infos(ended)
            for row, last, first in zip(ended, last_observations, first_infos, strict=True):
                infos[row]["terminal_observation"] = last
                self.reset_infos[row] = first
        return observations, rewards.astype(np.float32), done, infos

    def render(self, mode: str | None = None) -> Any:
        """All games as their learners see them: tiled in one image, or as one text."""
        if self.render_mode == "ansi" and mode in (None, "ansi"):
            return "\n\n".join(self.env_method("render"))
        return super().render(mode)

    def get_images(self) -> Sequence[NDArray[Any] | None]:
        if self.render_mode == "rgb_array":
            return self.env_method("render")
        return [None] * self.num_envs

    def close(self) -> None:
        """It holds no resource."""

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        """`action_masks`, `render` or `set_wrapper_attr` for each chosen game."""
        if method_name not in _METHODS:
            raise AttributeError(f"A game has no method {method_name!r}, only {_METHODS}.")
        rows = self._chosen(indices)
        if method_name == "action_masks":
            return list(self.action_masks()[rows])
        if method_name == "render":
            return self._render(rows)
        name, value = arguments
        self.set_attr(name, value, indices)
        return [True] * len(rows)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._attributes(attr_name, self._chosen(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set `opponents`, from each chosen game's next episode."""
        if attr_name != "opponents":
            refuse_change(attr_name)
        self._games.set_opponents([(self._chosen(indices), value)])

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False] * len(self._chosen(indices))

    def _chosen(self, indices: VecEnvIndices) -> Rows:
        if indices is None:
            return self._rows
        span = -self.num_envs, self.num_envs - 1
        return self._rows[[whole_number("index", i, *span) for i in self._get_indices(indices)]]

    def _observations_and_infos(self, rows: Rows) -> tuple[NDArray[Any], list[dict[str, Any]]]:
        observations, infos = self._report(rows)
        masks = infos.pop("action_mask")
        columns = {key: values.tolist() for key, values in infos.items()}
        columns["action_mask"] = list(masks)
        by_game = zip(*columns.values(), strict=True)
        return observations, [dict(zip(columns, values, strict=True)) for values in by_game]
