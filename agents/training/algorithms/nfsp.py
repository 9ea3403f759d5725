"""Neural fictitious self-play (Heinrich and Silver, 2016).

A Q-network learns a best response, and the run's network learns to imitate a reservoir of the best
responses' decisions. That average policy is what the run plays. By default old decisions fade,
which does better in runs of minutes. Fictitious play proper, the even average that approaches an
equilibrium, is a `least_chance` of 0.

The Q-network learns by Peng's Q(λ) from each update's new deals, with no replay or target network.
"""

import copy
from typing import Annotated

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor

from chinese_ten_env.core.observations import Array

from ...models.networks import Network
from ..action_values import action_values, choice_from, epsilon_greedy, q_loss
from ..compute import Choice, Compute, mean_figures, of_cards, without_critic
from ..config import about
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
from ..reservoir import Reservoir
from ..trajectories import Trajectories


class NFSPSettings(Struct, frozen=True):
    games: Games = 512
    batch_size: BatchSize = 1024
    learning_rate: LearningRate = 6e-3
    muon_rate: MuonRate = 0.02
    anticipation: Annotated[
        float, about("η: share of episodes that the best response plays", gt=0, le=1)
    ] = 0.75
    epsilon: Epsilon = 0.1
    q_lambda: Annotated[float, about("λ of the Q-network's returns", ge=0, le=1)] = 0.4
    logit_scale: LogitScale = 0.4
    reservoir: Annotated[
        int, about("best-response decisions kept for imitation", ge=16, le=1_000_000)
    ] = 50_000
    least_chance: Annotated[
        float, about("that a new decision is kept; above 0, old ones fade", ge=0, le=1)
    ] = 1.0
    imitation: Annotated[float, about("decisions imitated for each one played", gt=0, le=100)] = 0.5
    max_grad_norm: MaxGradNorm = 0.5


class NFSP:
    Settings = NFSPSettings
    figures = ("q_loss", "imitation_loss", "reservoir")
    temperature = 1.0

    def __init__(self, network: Network, settings: NFSPSettings, compute: Compute) -> None:
        self._average, self._response = network, copy.deepcopy(network)
        self._settings, self._compute = settings, compute
        self._imitating = Descent(self._average, settings, compute)
        self._responding = Descent(self._response, settings, compute)
        self._reservoir = Reservoir(settings.reservoir, settings.least_chance)

    @torch.no_grad()
    def choose(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> Choice:
        if network is not self._average:  # A snapshot has only its average policy.
            return self._compute.sample(network, inputs, rng)
        compute, settings, masks = self._compute, self._settings, inputs["masks"]
        average = compute.run(network, compute.tensors(without_critic(inputs)))[1].softmax(dim=1)
        output, _ = compute.run(self._response.eval(), compute.tensors(inputs))
        values = action_values(output, average, settings.logit_scale).cpu().numpy()
        inputs["average"] = average.cpu().numpy()
        values = np.where(masks, values, -np.inf)
        inputs["best"] = values.argmax(axis=1)
        response = epsilon_greedy(values, masks, settings.epsilon)
        chances = np.where(self._responds(inputs)[:, None], response, inputs["average"])
        return choice_from(chances, masks, values.max(axis=1), rng)

    def _responds(self, inputs: dict[str, Array]) -> Array:
        """Whether the best response plays. Ids are uniform, and last through a seat's episode."""
        return inputs["episodes"] / 2**63 < self._settings.anticipation

    def learn(
        self, trajectories: Trajectories, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        settings, tensors = self._settings, self._compute.tensors
        # The values are those of the best card, which makes these the returns of Q(λ).
        returns = trajectories.values + trajectories.advantages(settings.q_lambda)
        batches = trajectories.batches(
            settings.batch_size, rng, cards=trajectories.cards, returns=returns
        )
        self._response.train()
        figures = mean_figures([self._respond(tensors(batch), progress) for batch in batches])

        # The best card is kept, not the one played: exploring would weaken the average for good.
        seen = without_critic(trajectories.inputs)
        del seen["average"]
        responded = self._responds(trajectories.inputs)
        self._reservoir.add({name: column[responded] for name, column in seen.items()}, rng)
        figures |= {"reservoir": len(self._reservoir), "imitation_loss": 0.0}
        if len(self._reservoir):
            steps = max(round(settings.imitation * len(returns) / settings.batch_size), 1)
            batches = (self._reservoir.sample(settings.batch_size, rng) for _ in range(steps))
            figures |= mean_figures([self._imitate(tensors(batch), progress) for batch in batches])
        return figures

    def _respond(self, batch: dict[str, Tensor], progress: float) -> dict[str, Tensor]:
        output, _ = self._compute.run(self._response, batch)
        loss = q_loss(output, batch["average"], self._settings.logit_scale, batch)
        self._responding.descend(loss, progress)
        return {"q_loss": loss.detach()}

    def _imitate(self, batch: dict[str, Tensor], progress: float) -> dict[str, Tensor]:
        loss = -of_cards(self._compute.run(self._average, batch)[1], batch["best"]).mean()
        self._imitating.descend(loss, progress)
        return {"imitation_loss": loss.detach()}

    def parts(self) -> Parts:
        return {
            "optimizer": self._imitating,
            "response": self._response,
            "response_optimizer": self._responding,
        }

    def state(self) -> dict[str, Array]:
        return self._reservoir.state()

    def restore(self, state: dict[str, Array]) -> None:
        self._reservoir.restore(state)


LEARNER = NFSP
