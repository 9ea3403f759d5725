"""What a learner offers the training loop, and what the loop gives it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Protocol

import numpy as np
import torch

from chinese_ten_env.core.observations import Array

from ..kernels.critic import MOST_FLIP_SAMPLES
from ..models.networks import Network
from .compute import Choice, Compute
from .config import about

Parts = dict[str, torch.nn.Module | torch.optim.Optimizer]
Mixture = list[tuple[float, Network]]
"""Pairs of a share and a network."""
Payoff = Callable[[Network, Network, int, np.random.Generator], float]
"""payoff(network, rival, deals, rng): the network's mean return among copies of the rival."""

# Settings that several learners have.
Games = Annotated[int, about("deals that a process plays for each update", ge=16, le=65536)]
BatchSize = Annotated[int, about("decisions in a process's gradient step", ge=16, le=65536)]
Epochs = Annotated[int, about("passes over each update's decisions", ge=1, le=100)]
LearningRate = Annotated[float, about("Adam's; falls linearly to 0", gt=0, le=1e6)]
MuonRate = Annotated[float, about("Muon's; falls linearly to 0", gt=0, le=1e6)]
WeightDecay = Annotated[
    float, about("weight decay of the matrices, multiplied by `muon_rate`", ge=0, le=1)
]
GaeLambda = Annotated[float, about("λ of the advantages", ge=0, le=1)]
Entropy = Annotated[float, about("weight of the entropy bonus", ge=0, le=10)]
ValueWeight = Annotated[float, about("weight of the critic's loss", ge=0, le=100)]
BeliefWeight = Annotated[
    float, about("`ranks`: weight of predicting the hidden cards", ge=0, le=100)
]
FlipSamples = Annotated[
    int,
    about(
        "other flips that the critic values, to cancel the real ones' luck",
        ge=0,
        le=MOST_FLIP_SAMPLES,
    ),
]
MaxGradNorm = Annotated[float, about("gradients are clipped to this", gt=0, le=1e6)]
Epsilon = Annotated[float, about("chance of a random card", ge=0, le=1)]
LogitScale = Annotated[float, about("Q = V + this * the card's centred logit", gt=0, le=100)]


@dataclass
class Trajectories:
    """One update's games. The first four have a row for each of the learner's decisions.

    Those rows run through the games of the first turn, then of the second, and so on.
    """

    inputs: dict[str, Array]
    cards: Array
    log_probs: Array
    values: Array
    rewards: Array
    """[turn, game, seat]. A match's turns run on through its deals."""
    seats: Array
    """[turn, game]: the seat for which the learner chose, or -1."""
    gamma: float = 1.0
    """The discount from a seat's decision to its next."""

    def turns_backward(self) -> Iterator[tuple[Array, slice, Array, Array]]:
        """Each turn's rewards, and the rows, games and seats of its decisions."""
        stop = len(self.cards)
        for rewards, seats in zip(self.rewards[::-1], self.seats[::-1], strict=True):
            games = np.flatnonzero(seats >= 0)
            yield rewards, slice(stop - len(games), stop), games, seats[games]
            stop -= len(games)

    def advantages(self, gae_lambda: float) -> Array:
        """GAE along each seat's own decisions. With λ = 1, adding `values` gives the returns."""
        advantages = np.empty(len(self.cards), np.float32)
        to_come = np.zeros_like(self.rewards[0])  # Each seat's λ-return from here on.
        # A value's luck is what it owes to the flips that the critic saw coming. Its mean is 0.
        expected = self.values - self.inputs.get("luck", 0)
        for rewards, rows, games, seats in self.turns_backward():
            to_come += rewards
            advantages[rows] = to_come[games, seats] - self.values[rows]
            to_come[games, seats] = self.gamma * (expected[rows] + gae_lambda * advantages[rows])
        return advantages

    def batches(
        self, size: int, rng: np.random.Generator, **columns: Array
    ) -> Iterator[dict[str, Array]]:
        """One pass over the inputs and `columns`, shuffled, in equal batches of about `size`."""
        order = rng.permutation(len(self.cards))
        for rows in np.array_split(order, max(round(len(order) / size), 1)):
            yield {
                name: array.take(rows, axis=0) for name, array in (self.inputs | columns).items()
            }


class Learner(Protocol):
    """It chooses cards while the loop plays deals, and then learns from those deals.

    Every random draw must come from the `rng` given or from torch's generator, which the loop
    seeds. A learner may also have:

    - `temperature`, as an attribute or a setting: the run then plays by sampling its softmax.
    - `mixture() -> Mixture`: what the run plays instead of the network.
    - `rivals() -> Mixture`: who takes the other seats in self-play.
    - `state()` and `restore(state)`: named arrays for the checkpoint. Such a learner trains in
      one process, unless `state_is_shared` says that every process computes the same arrays.
    - a parameter `payoff` in its constructor, which gets a `Payoff`.
    """

    Settings: ClassVar[Any]
    """Its section of the config: a frozen msgspec.Struct, with `games`, the deals in an update."""
    figures: ClassVar[tuple[str, ...]]
    """What `learn` reports, in the order of the columns of metrics.csv."""

    def __init__(self, network: Network, settings: Any, compute: Compute) -> None:
        """`network` is what the run saves and measures: its highest logit is the card played."""

    def choose(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> Choice:
        """A card for each row, by its own network or a snapshot of it.

        `inputs["episodes"]` has a random id for each seat's episode. Arrays or tensors that it
        puts in `inputs` come back in the trajectories.
        """

    def learn(
        self, trajectories: Trajectories, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """One update. `progress` goes from 0 to 1 over the run."""

    def parts(self) -> Parts:
        """What a checkpoint must hold besides the network."""
