"""Magnetic mirror descent (Sokota et al., 2023), with the uniform policy as its magnet.

An update seeks the policy that maximises E[advantage] - alpha KL(policy, magnet) - KL(policy, old
policy) / eta. In self-play that leads to a quantal response equilibrium, and Nash as alpha falls.
"""

from typing import Annotated

import numpy as np
from msgspec import Struct
from torch import Tensor

from chinese_ten_env.core.observations import Array

from ...models.networks import Network
from ..compute import Choice, Compute, entropy_of, mean_figures, of_cards
from ..config import about
from ..learner import (
    BatchSize,
    Epochs,
    GaeLambda,
    Games,
    LearningRate,
    MaxGradNorm,
    MuonRate,
    Parts,
    Trajectories,
    ValueWeight,
)
from ..optimizer import MuonAdam


class MMDSettings(Struct, frozen=True):
    games: Games = 512
    batch_size: BatchSize = 1024
    epochs: Epochs = 1
    learning_rate: LearningRate = 5e-3
    muon_rate: MuonRate = 0.015
    gae_lambda: GaeLambda = 0.45
    magnet: Annotated[float, about("α at the start; advantages are normalised", gt=0, le=10)] = 0.25
    final_magnet: Annotated[float, about("α at the end; falls geometrically", gt=0, le=10)] = 0.07
    step_size: Annotated[
        float, about("η; smaller keeps nearer to the old policy", gt=0, le=1e6)
    ] = 10.0
    temperature: Annotated[
        float, about("at which the finished run samples its policy", gt=0, le=1)
    ] = 0.25
    value_weight: ValueWeight = 0.5
    max_grad_norm: MaxGradNorm = 0.5


class MMD:
    Settings = MMDSettings
    figures = ("magnet", "entropy", "kl", "value_loss")

    def __init__(self, network: Network, settings: MMDSettings, compute: Compute) -> None:
        self._network, self._settings, self._compute = network, settings, compute
        self._optimizer = MuonAdam(network, settings, compute)

    def choose(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> Choice:
        return self._compute.sample(network, inputs, rng)

    def learn(
        self, trajectories: Trajectories, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        settings = self._settings
        self._optimizer.anneal(progress)
        magnet = settings.magnet * (settings.final_magnet / settings.magnet) ** progress
        advantages = trajectories.advantages(settings.gae_lambda)
        columns = {
            "cards": trajectories.cards,
            "old_log_probs": trajectories.log_probs,
            "advantages": (advantages - advantages.mean()) / (advantages.std() + 1e-8),
            "returns": trajectories.values + advantages,
        }
        steps = [
            self._step(self._compute.tensors(batch), magnet)
            for _ in range(settings.epochs)
            for batch in trajectories.batches(settings.batch_size, rng, **columns)
        ]
        return {"magnet": magnet, **mean_figures(steps)}

    def _step(self, batch: dict[str, Tensor], magnet: float) -> dict[str, Tensor]:
        output, log_probs = self._compute.run(self._network, batch)
        log_ratio = of_cards(log_probs, batch["cards"]) - batch["old_log_probs"]
        ratio = log_ratio.exp()
        # The cards were drawn by the old policy, under which this averages to KL(π, old π).
        kl = (ratio * log_ratio - ratio + 1).mean()
        entropy = entropy_of(log_probs).mean()  # A constant less the KL to the magnet.
        gain = (
            (ratio * batch["advantages"]).mean() + magnet * entropy - kl / self._settings.step_size
        )
        value_loss = (output.values - batch["returns"]).square().mean()
        self._optimizer.minimise(self._settings.value_weight * value_loss - gain)
        return {"entropy": entropy.detach(), "kl": kl.detach(), "value_loss": value_loss.detach()}

    def parts(self) -> Parts:
        return {"optimizer": self._optimizer}


LEARNER = MMD
