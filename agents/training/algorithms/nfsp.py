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
from ..compute import Choice, Compute, mean_figures, of_cards, without_critic
from ..config import about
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
from .dmc import action_values, choice_from, epsilon_greedy, q_loss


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
        float,
        about(
            "least chance that the reservoir keeps a decision; above 0, old ones fade", ge=0, le=1
        ),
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
        self._imitating = MuonAdam(self._average, settings, compute)
        self._responding = MuonAdam(self._response, settings, compute)
        self._reservoir = Reservoir(settings.reservoir, settings.least_chance)

    @torch.no_grad()
    def choose(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> Choice:
        if network is not self._average:  # A snapshot has only its average policy.
            return self._compute.sample(network, inputs, rng)
        compute, settings, masks = self._compute, self._settings, inputs["masks"]
        average = compute.run(network, compute.tensors(without_critic(inputs)))[1].softmax(dim=1)
        output = compute.outputs(self._response.eval(), compute.tensors(inputs))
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
        self._imitating.anneal(progress)
        self._responding.anneal(progress)
        # The values are those of the best card, which makes these the returns of Q(λ).
        returns = trajectories.values + trajectories.advantages(settings.q_lambda)
        batches = trajectories.batches(
            settings.batch_size, rng, cards=trajectories.cards, returns=returns
        )
        self._response.train()
        figures = mean_figures([self._respond(tensors(batch)) for batch in batches])

        # The best card is kept, not the one played: exploring would weaken the average for good.
        seen = without_critic(trajectories.inputs)
        del seen["average"]
        responded = self._responds(trajectories.inputs)
        self._reservoir.add({name: column[responded] for name, column in seen.items()}, rng)
        figures |= {"reservoir": len(self._reservoir), "imitation_loss": 0.0}
        if len(self._reservoir):
            steps = max(round(settings.imitation * len(returns) / settings.batch_size), 1)
            batches = (self._reservoir.sample(settings.batch_size, rng) for _ in range(steps))
            figures |= mean_figures([self._imitate(tensors(batch)) for batch in batches])
        return figures

    def _respond(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        output = self._compute.outputs(self._response, batch)
        loss = q_loss(output, batch["average"], self._settings.logit_scale, batch)
        self._responding.minimise(loss)
        return {"q_loss": loss.detach()}

    def _imitate(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        loss = -of_cards(self._compute.run(self._average, batch)[1], batch["best"]).mean()
        self._imitating.minimise(loss)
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


class Reservoir:
    """A uniform sample of fixed size from a stream of rows (Vitter's algorithm R).

    A new row is kept with at least `least_chance`. Once that binds, old rows fade exponentially.
    """

    def __init__(self, size: int, least_chance: float) -> None:
        self._size, self._least_chance = size, least_chance
        self._columns: dict[str, Array] = {}
        self._seen = 0

    def __len__(self) -> int:
        return min(self._seen, self._size)

    def add(self, rows: dict[str, Array], rng: np.random.Generator) -> None:
        numbers = self._seen + np.arange(len(next(iter(rows.values()))))
        chances = np.maximum(self._size / (numbers + 1), self._least_chance)
        kept = rng.random(len(numbers)) < chances
        slots = np.where(numbers < self._size, numbers, rng.integers(self._size, size=len(numbers)))
        self._write(slots[kept], {name: column[kept] for name, column in rows.items()})
        self._seen += len(numbers)

    def sample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        slots = rng.integers(len(self), size=size)
        return {name: column.take(slots, axis=0) for name, column in self._columns.items()}

    def state(self) -> dict[str, Array]:
        filled = {name: column[: len(self)] for name, column in self._columns.items()}
        return {"seen": np.array(self._seen), **filled}

    def restore(self, state: dict[str, Array]) -> None:
        self._seen = int(state.pop("seen"))
        self._write(np.arange(len(self)), state)

    def _write(self, slots: Array, rows: dict[str, Array]) -> None:
        for name, column in rows.items():
            if name not in self._columns:
                self._columns[name] = np.empty((self._size, *column.shape[1:]), column.dtype)
            self._columns[name][slots] = column


LEARNER = NFSP
