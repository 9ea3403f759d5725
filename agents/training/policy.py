"""A `Network` as the policy of MaskablePPO."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from chinese_ten_env import InputError, spaces
from chinese_ten_env.engine.state import Array

from .config import PPOConfig
from .networks import Network, Output
from .optimizer import MuonAdam

_MASKED = -1e9


class Diverged(InputError):
    """Training produced a NaN or an infinity."""


class _WithSideLoss(torch.autograd.Function):
    """Passes a tensor on, and has a second loss minimised along with whatever loss it joins."""

    @staticmethod
    def forward(_: Any, tensor: Tensor, side_loss: Tensor) -> Tensor:
        return tensor.clone()

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        return gradients[0], gradients[0].new_ones(())


class NetworkPolicy(MaskableActorCriticPolicy):
    """Its observations are the dictionaries that `Network.inputs` makes."""

    def __init__(self, network: Network, settings: PPOConfig, bfloat16: bool) -> None:
        self._settings, self._bfloat16 = settings, bfloat16
        super().__init__(spaces.observation_space(), spaces.action_space(), lambda _: 0.0)
        self.network = network
        factor = settings.muon_rate / settings.learning_rate * (settings.optimizer == "muon")
        self.optimizer = MuonAdam(network.parameters(), settings.learning_rate, factor)

    def _build(self, lr_schedule: Schedule) -> None:
        """The network comes ready-made."""

    def _run(self, network: Network, inputs: dict[str, Tensor]) -> tuple[Output, Tensor]:
        with torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
            output = network(inputs)
        return output, torch.where(inputs["masks"], output.logits, _MASKED).log_softmax(dim=1)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        output, log_probabilities = self._run(self.network, obs)
        values = output.values
        if output.belief_loss is not None:
            values = _WithSideLoss.apply(values, self._settings.belief_weight * output.belief_loss)
        # Here softmax equals exp, which is ten times slower on the masked cards.
        entropy = -(log_probabilities.softmax(dim=1) * log_probabilities).sum(dim=1)
        return values, log_probabilities.gather(1, actions[:, None])[:, 0], entropy

    @torch.no_grad()
    def sample(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """Cards drawn from `network`, the learner's or a snapshot; their log-chances; values."""
        tensors = {name: torch.from_numpy(array).to(self.device) for name, array in inputs.items()}
        output, log_probabilities = self._run(network, tensors)
        totals = log_probabilities.softmax(dim=1).cumsum(dim=1).cpu().numpy()
        values = output.values.cpu().numpy()
        if not np.isfinite(totals[:, -1] + values).all():
            raise Diverged("The network's output became NaN.")
        points = rng.random(len(totals)) * totals[:, -1]
        cards = (totals > points[:, None]).argmax(axis=1)
        if not inputs["masks"][np.arange(len(cards)), cards].all():
            raise Diverged("The network's output grew without bound.")
        return cards, log_probabilities.cpu().numpy()[np.arange(len(cards)), cards], values
