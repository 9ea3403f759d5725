"""PPO's update by Stable-Baselines3 itself, on the deals that our loop has played."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import FloatSchedule
from torch import Tensor

from chinese_ten_env.core.observations import Array
from chinese_ten_env.envs import spaces

from ..models.networks import Network
from .compute import Compute, entropy_of, of_cards
from .learner import Trajectories
from .optimizer import MuonAdam


class MaskableUpdate:
    def __init__(
        self, network: Network, settings: Any, compute: Compute, optimizer: MuonAdam
    ) -> None:
        self._compute = compute
        self._model = model = MaskablePPO(
            _Policy,
            None,  # type: ignore[arg-type]  # The loop plays the games, not a VecEnv.
            learning_rate=lambda remaining: settings.learning_rate * remaining,
            batch_size=settings.batch_size,
            n_epochs=settings.epochs,
            clip_range=FloatSchedule(settings.clip_range),
            vf_coef=settings.value_weight,
            max_grad_norm=settings.max_grad_norm,
            device=compute.device,
            _init_setup_model=False,
        )
        model.policy = _Policy(network, settings, compute)
        model.policy.optimizer = optimizer
        model.action_space = model.policy.action_space
        model._setup_lr_schedule()
        model.set_logger(Logger(None, []))

    def learn(
        self,
        trajectories: Trajectories,
        advantages: Array,
        progress: float,
        entropy_weight: float,
        rng: np.random.Generator,
    ) -> dict[str, float]:
        buffer = _Buffer(trajectories, advantages, self._compute, rng)
        self._model.rollout_buffer = buffer  # type: ignore[assignment]
        self._model._current_progress_remaining = 1 - progress
        self._model.ent_coef = entropy_weight
        self._model.train()
        logged = {k.removeprefix("train/"): n for k, n in self._model.logger.name_to_value.items()}
        return logged | {"entropy": -logged["entropy_loss"]}


class _Buffer:
    """Trajectories as MaskablePPO.train expects its rollout buffer."""

    def __init__(
        self,
        trajectories: Trajectories,
        advantages: Array,
        compute: Compute,
        rng: np.random.Generator,
    ) -> None:
        self._trajectories, self._compute, self._rng = trajectories, compute, rng
        self.values, self.returns = trajectories.values, trajectories.values + advantages
        self._columns = {
            "actions": trajectories.cards,
            "old_values": self.values,
            "old_log_prob": trajectories.log_probs,
            "advantages": advantages,
            "returns": self.returns,
        }

    def get(self, batch_size: int) -> Iterator[MaskableRolloutBufferSamples]:
        for batch in self._trajectories.batches(batch_size, self._rng, **self._columns):
            inputs: Any = self._compute.tensors(batch)
            columns = {name: inputs.pop(name) for name in self._columns}
            yield MaskableRolloutBufferSamples(inputs, **columns, action_masks=inputs["masks"])


class _Policy(MaskableActorCriticPolicy):
    """Its observations are the dictionaries that `Network.inputs` makes."""

    def __init__(self, network: Network, settings: Any, compute: Compute) -> None:
        super().__init__(spaces.observation_space(), spaces.action_space(), lambda _: 0.0)
        self.network, self._settings, self._compute = network, settings, compute

    def _build(self, lr_schedule: Schedule) -> None:
        """The network comes ready-made."""

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        output, log_probs = self._compute.run(self.network, obs)
        values = output.values
        if output.belief_loss is not None:
            values = _WithSideLoss.apply(values, self._settings.belief_weight * output.belief_loss)
        return values, of_cards(log_probs, actions), entropy_of(log_probs)


class _WithSideLoss(torch.autograd.Function):
    """The identity on `tensor`, which adds `side_loss` to any loss that is computed from it."""

    @staticmethod
    def forward(_: Any, tensor: Tensor, side_loss: Tensor) -> Tensor:
        return tensor.clone()

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        return gradients[0], gradients[0].new_ones(())
