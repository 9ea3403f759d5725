"""Proximal policy optimisation (Schulman et al., 2017)."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor
from torch.nn import functional

from chinese_ten_env.core.observations import Array

from ...extras import require_extra
from ...models.networks import Network
from ..compute import Choice, Compute, entropy_of, mean_figures, of_cards
from ..config import about
from ..learner import (
    BatchSize,
    BeliefWeight,
    Entropy,
    Epochs,
    FlipSamples,
    GaeLambda,
    Games,
    LearningRate,
    MaxGradNorm,
    MuonRate,
    Parts,
    Trajectories,
    ValueWeight,
    WeightDecay,
)
from ..optimizer import MuonAdam


class PPOSettings(Struct, frozen=True):
    games: Games = 512
    batch_size: BatchSize = 2048
    epochs: Epochs = 1
    optimizer: Annotated[
        Literal["muon", "adam"], about("`muon` leaves only biases and heads to Adam")
    ] = "muon"
    learning_rate: LearningRate = 0.01
    muon_rate: MuonRate = 0.04
    gae_lambda: GaeLambda = 0.7
    clip_range: Annotated[float, about("PPO's ε", gt=0, le=10)] = 0.2
    entropy: Entropy = 0.1
    entropy_decay: Annotated[
        float, about("its last weight, as a share of `entropy`; it falls geometrically", gt=0, le=1)
    ] = 1.0
    weight_decay: WeightDecay = 0.0
    value_weight: ValueWeight = 0.5
    belief_weight: BeliefWeight = 0.0
    flip_samples: FlipSamples = 8
    max_grad_norm: MaxGradNorm = 0.5
    update: Annotated[
        Literal["plain", "sb3"], about("`sb3` is the same update, by `MaskablePPO.train`")
    ] = "plain"


class PPO:
    Settings: ClassVar[Any] = PPOSettings
    figures: ClassVar[tuple[str, ...]] = (
        "learning_rate",
        "policy_gradient_loss",
        "value_loss",
        "entropy",
        "approx_kl",
        "clip_fraction",
        "explained_variance",
    )

    def __init__(self, network: Network, settings: PPOSettings, compute: Compute) -> None:
        self._network, self._settings, self._compute = network, settings, compute
        self._optimizer, self._sb3 = MuonAdam(network, settings, compute), None
        network.learns_beliefs = settings.belief_weight > 0
        network.flip_samples = settings.flip_samples
        if settings.update == "sb3":
            require_extra("train", "The update by sb3", "sb3_contrib")
            from ..maskable_ppo import MaskableUpdate

            self._sb3 = MaskableUpdate(network, settings, compute, self._optimizer)

    def choose(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> Choice:
        return self._compute.sample(network, inputs, rng)

    def learn(
        self, trajectories: Trajectories, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        settings = self._settings
        advantages = trajectories.advantages(settings.gae_lambda)
        entropy_weight = settings.entropy * settings.entropy_decay**progress
        if self._sb3:
            return self._sb3.learn(trajectories, advantages, progress, entropy_weight, rng)
        self._optimizer.anneal(progress)
        returns = trajectories.values + advantages
        columns = {"cards": trajectories.cards, "old_log_probs": trajectories.log_probs}
        columns |= {"advantages": advantages, "returns": returns}
        steps = [
            self._step(self._compute.tensors(batch), entropy_weight)
            for _ in range(settings.epochs)
            for batch in trajectories.batches(settings.batch_size, rng, **columns)
        ]
        last_epoch = steps[-len(steps) // settings.epochs :]
        return mean_figures(steps) | {
            "approx_kl": mean_figures(last_epoch)["approx_kl"],
            "learning_rate": settings.learning_rate * (1 - progress),
            "explained_variance": float(1 - advantages.var() / (returns.var() or np.nan)),
        }

    def _step(self, batch: dict[str, Tensor], entropy_weight: float) -> dict[str, Tensor]:
        settings, advantages = self._settings, batch["advantages"]
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        output, log_probs = self._compute.run(self._network, batch)
        log_ratio = of_cards(log_probs, batch["cards"]) - batch["old_log_probs"]
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range)
        policy_loss = -torch.min(advantages * ratio, advantages * clipped).mean()
        value_loss = functional.mse_loss(output.values, batch["returns"])
        entropy = entropy_of(log_probs).mean()
        loss = policy_loss - entropy_weight * entropy + settings.value_weight * value_loss
        if output.belief_loss is not None:
            loss += settings.belief_weight * output.belief_loss
        self._optimizer.minimise(loss)
        with torch.no_grad():
            return {
                "policy_gradient_loss": policy_loss.detach(),
                "value_loss": value_loss.detach(),
                "entropy": entropy.detach(),
                "approx_kl": (ratio - 1 - log_ratio).mean(),
                "clip_fraction": (ratio != clipped).float().mean(),
            }

    def parts(self) -> Parts:
        return {"optimizer": self._optimizer}


LEARNER = PPO
