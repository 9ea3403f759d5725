"""The Gymnasium environment, one learner against any agents, and its native vector."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ..core.cards import DECK_SIZE
from ..core.errors import InputError, unknown, whole_number
from ..core.seeding import checked_seed
from ..core.setups import OPTIONS, fixed_options, refuse_change
from ..sim.array import IllegalAction, Rows, action_array
from ..sim.game import card_number
from . import spaces
from .solo import METADATA, SoloBase, SoloGames, forward_options, forward_options_in_sb3

Observations = NDArray[Any]
Flags = NDArray[np.bool_]


class SoloEnv(SoloBase, gymnasium.Env[NDArray[Any], Any]):
    """What `gymnasium.make("chinese_ten/ChineseTen-v0")` returns. `SoloGames` has the options."""

    metadata = dict(METADATA)  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._play_in(SoloGames(1, **options), render_mode)
        self.observation_space = self._games.observation_space()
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


@fixed_options("autoreset_mode", "max_episode_steps")
class SoloVectorEnv(SoloBase, VectorEnv[Observations, Any, Any]):
    """`num_envs` copies of the Gymnasium environment, with its options, in one compiled batch.

    The default autoreset mode is Gymnasium's, next-step: the step after a game's last ignores
    its action and deals again. Same-step mode deals again at once.
    """

    metadata = {**METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        modes = [AutoresetMode.NEXT_STEP.value, AutoresetMode.SAME_STEP.value]
        if getattr(autoreset_mode, "value", autoreset_mode) not in modes:
            raise unknown("autoreset_mode", autoreset_mode, modes)
        self.metadata = {**self.metadata, "autoreset_mode": AutoresetMode(autoreset_mode)}
        self._play_in(SoloGames(num_envs, **options), render_mode)
        self._ended = np.zeros(num_envs, np.bool_)
        self._steps, self._step_limit = np.zeros(num_envs, np.int64), np.inf
        if max_episode_steps not in (None, -1):  # Both mean no limit to `gymnasium.make`.
            self._step_limit = whole_number("max_episode_steps", max_episode_steps, 1)
        self.num_envs = num_envs
        self.single_observation_space = self._games.observation_space()
        self.single_action_space = spaces.action_space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        return self.metadata["autoreset_mode"]

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return tuple(self._attributes(name, self._rows))

    def set_attr(self, name: str, values: Any) -> None:
        """Set `opponents`. As in Gymnasium's vectors, a list has a value for each game."""
        if name != "opponents":
            refuse_change(name)
        if not isinstance(values, list | tuple):
            self.opponents = values
        elif len(values) == self.num_envs:
            self._games.set_opponents(zip(self._rows[:, None], values, strict=True))
        else:
            raise InputError(f"Give one agent, or a list of {self.num_envs}, not of {len(values)}.")

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Any = None
    ) -> tuple[Observations, dict[str, Any]]:
        rows = self._rows_to_reset(options)
        if isinstance(seed, Sequence):
            self._seed_each(rows, seed)
            seed = None
        self._games.reset(rows, seed, options)
        super().reset(seed=None if seed is None else int(seed))
        self._ended[rows] = False
        self._steps[rows] = 0
        return self._observations_and_infos()

    def step(
        self, actions: Any
    ) -> tuple[Observations, NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        cards = action_array(actions, self.num_envs)
        live = self._rows[~self._ended]
        rewards, done = np.zeros(self.num_envs), np.zeros(self.num_envs, np.bool_)
        rewards[live], done[live] = self._games.step(live, cards[live])
        self._steps += ~self._ended
        truncated = self._steps >= self._step_limit
        ended, final = done | truncated, dict[str, Any]()
        self._steps[ended] = 0
        if self.autoreset_mode == AutoresetMode.NEXT_STEP:
            self._games.reset(self._rows[self._ended])
            self._ended = ended
        elif ended.any():
            final = self._final_infos(ended)
            self._games.reset(self._rows[ended])
        observations, infos = self._observations_and_infos()
        return observations, rewards, done, truncated, infos | final

    def action_masks(self) -> Flags:
        """Masks[game, card]. A game that awaits its autoreset ignores its action: all are true."""
        return super().action_masks() | self._ended[:, None]

    def render(self) -> Any:
        return tuple(self._render(self._rows))

    def _rows_to_reset(self, options: Any) -> Rows:
        if not options or "reset_mask" not in options:
            return self._rows
        mask = np.asarray(options["reset_mask"])
        if mask.shape != (self.num_envs,) or mask.dtype != np.bool_:
            raise InputError(f"reset_mask must be a boolean array of shape ({self.num_envs},).")
        return self._rows[mask]

    def _seed_each(self, rows: Rows, seeds: Sequence[int | None]) -> None:
        if len(seeds) != self.num_envs:
            raise InputError(f"Give one seed, or a list of {self.num_envs}, not of {len(seeds)}.")
        checked = {row: checked_seed(seeds[row]) for row in rows.tolist() if seeds[row] is not None}
        for row, seed in checked.items():
            self._games.seed(self._rows[row : row + 1], seed)

    def _observations_and_infos(self) -> tuple[Observations, dict[str, Any]]:
        observations, infos = self._report(self._rows)
        infos["action_mask"][self._ended] = 1  # An empty mask would give a masked softmax NaNs.
        return observations, _with_presence(infos, np.ones(self.num_envs, np.bool_))

    def _final_infos(self, done: Flags) -> dict[str, Any]:
        ended: Rows = self._rows[done]
        observations = np.full(self.num_envs, None, object)
        masks = np.zeros((self.num_envs, DECK_SIZE), np.int8)
        last, masks[ended] = self._games.observe(ended)
        for row, observation in zip(ended, last.astype(self._games.dtype), strict=True):
            observations[row] = observation
        infos = {**self._games.infos(self._rows), "action_mask": masks}
        infos = _with_presence(infos, done)
        return _with_presence({"final_obs": observations, "final_info": infos}, done)


def _with_presence(infos: dict[str, Any], present: Flags) -> dict[str, Any]:
    """Gymnasium pairs each key with `_key`, which says in which games it is set."""
    return infos | {f"_{key}": present.copy() for key in infos}


forward_options_in_sb3()
for kind in (gymnasium.Wrapper, VectorWrapper):
    forward_options(kind, lambda wrapper, agents: setattr(wrapper.env, "opponents", agents))
for vector in (SyncVectorEnv, AsyncVectorEnv):
    forward_options(
        vector, lambda envs, agents: envs.set_attr("opponents", [agents] * envs.num_envs)
    )
