"""Deep Monte Carlo (Zha et al., 2021): play ε-greedily, and regress Q on the returns."""

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor

from chinese_ten_env.core.observations import Array

from ...models.networks import Network
from ..action_values import choice_from, epsilon_greedy, q_loss
from ..compute import Choice, Compute, mean_figures, without_critic
from ..hyperparameters import (
    BatchSize,
    Epsilon,
    Games,
    LearningRate,
    LogitScale,
    MaxGradNorm,
    MuonRate,
)
from ..learner import Parts
from ..optimizer import Descent
from ..trajectories import Trajectories


class DMCSettings(Struct, frozen=True):
    games: Games = 1024
    batch_size: BatchSize = 2048
    learning_rate: LearningRate = 6e-3
    muon_rate: MuonRate = 0.02
    epsilon: Epsilon = 0.3
    logit_scale: LogitScale = 0.4
    max_grad_norm: MaxGradNorm = 0.5


class DMC:
    Settings = DMCSettings
    figures = ("q_loss",)

    def __init__(self, network: Network, settings: DMCSettings, compute: Compute) -> None:
        self._network, self._settings, self._compute = network, settings, compute
        self._descent = Descent(network, settings, compute)

    @torch.no_grad()
    def choose(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> Choice:
        output, _ = self._compute.run(network, self._compute.tensors(without_critic(inputs)))
        logits, masks = output.logits.cpu().numpy(), inputs["masks"]
        inputs["chances"] = epsilon_greedy(logits, masks, self._settings.epsilon)
        # Nothing is bootstrapped, so no value is needed.
        return choice_from(inputs["chances"], masks, np.zeros(len(masks), np.float32), rng)

    def learn(
        self, trajectories: Trajectories, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        returns = trajectories.values + trajectories.advantages(gae_lambda=1)
        batches = trajectories.batches(
            self._settings.batch_size, rng, cards=trajectories.cards, returns=returns
        )
        return mean_figures([self._step(self._compute.tensors(b), progress) for b in batches])

    def _step(self, batch: dict[str, Tensor], progress: float) -> dict[str, Tensor]:
        output, _ = self._compute.run(self._network, batch)
        loss = q_loss(output, batch["chances"], self._settings.logit_scale, batch)
        self._descent.descend(loss, progress)
        return {"q_loss": loss.detach()}

    def parts(self) -> Parts:
        return {"optimizer": self._descent}


LEARNER = DMC
