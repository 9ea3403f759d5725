"""Deep Monte Carlo (Zha et al., 2021): play ε-greedily, and regress Q on the returns.

Any network serves as a dueling Q-network: Q is the critic's value, plus a card's logit as its
advantage.
"""

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor

from chinese_ten_env.core.observations import Array

from ...models.networks import Network, Output
from ..compute import Choice, Compute, draw, mean_figures, of_cards, without_critic
from ..learner import (
    BatchSize,
    Epsilon,
    Games,
    LearningRate,
    LogitScale,
    MaxGradNorm,
    MuonRate,
    Parts,
    Trajectories,
)
from ..optimizer import MuonAdam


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
        self._optimizer = MuonAdam(network, settings, compute)

    @torch.no_grad()
    def choose(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> Choice:
        output = self._compute.outputs(network, self._compute.tensors(without_critic(inputs)))
        logits, masks = output.logits.cpu().numpy(), inputs["masks"]
        inputs["chances"] = epsilon_greedy(logits, masks, self._settings.epsilon)
        # Nothing is bootstrapped, so no value is needed.
        return choice_from(inputs["chances"], masks, np.zeros(len(masks), np.float32), rng)

    def learn(
        self, trajectories: Trajectories, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        self._optimizer.anneal(progress)
        returns = trajectories.values + trajectories.advantages(gae_lambda=1)
        batches = trajectories.batches(
            self._settings.batch_size, rng, cards=trajectories.cards, returns=returns
        )
        return mean_figures([self._step(self._compute.tensors(b)) for b in batches])

    def _step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        output = self._compute.outputs(self._network, batch)
        loss = q_loss(output, batch["chances"], self._settings.logit_scale, batch)
        self._optimizer.minimise(loss)
        return {"q_loss": loss.detach()}

    def parts(self) -> Parts:
        return {"optimizer": self._optimizer}


def action_values(output: Output, chances: Tensor, logit_scale: float) -> Tensor:
    """Q[row, card]. The advantages average 0 under `chances`, the policy that plays.

    So the critic's errors, which are far larger than the gaps between cards, don't leak into them.
    """
    centred = output.logits - (chances * output.logits).sum(dim=1, keepdim=True)
    return output.values[:, None] + logit_scale * centred


def epsilon_greedy(scores: Array, masks: Array, epsilon: float) -> Array:
    """Chances[row, card]: `epsilon` is shared by the legal cards, and the best gets the rest."""
    chances = masks * (epsilon / masks.sum(axis=1, keepdims=True)).astype(np.float32)
    chances[np.arange(len(masks)), np.where(masks, scores, -np.inf).argmax(axis=1)] += 1 - epsilon
    return np.asarray(chances)


def choice_from(chances: Array, masks: Array, values: Array, rng: np.random.Generator) -> Choice:
    return draw(np.log(chances + 1e-30), masks, values, rng)


def q_loss(output: Output, chances: Tensor, logit_scale: float, batch: dict[str, Tensor]) -> Tensor:
    """The mean squared error of the played cards' values, against their returns."""
    values = action_values(output, chances, logit_scale)
    return (of_cards(values, batch["cards"]) - batch["returns"]).square().mean()


LEARNER = DMC
