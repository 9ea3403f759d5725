"""What an algorithm must offer to the training loop, which does all the rest."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol

import numpy as np
import torch

from chinese_ten_env.core.observations import Array

from ..models.networks import Network
from .compute import Choice, Compute
from .trajectories import Trajectories

Parts = dict[str, torch.nn.Module | torch.optim.Optimizer]
Mixture = list[tuple[float, Network]]
"""Networks, each after its share."""
Payoff = Callable[[Network, Network, int, np.random.Generator], float]
"""A network's mean return among copies of another, on so many duplicate deals."""


class Learner(Protocol):
    """It chooses cards while deals are played, and then learns from those deals.

    Every draw must come from the `rng` given or from torch's generator, which the loop seeds.
    It may also have:

    - `temperature`, itself or as a setting: the run then draws from the network's softmax.
    - `mixture() -> Mixture`: what the run plays instead of the network.
    - `rivals() -> Mixture`: who takes the other seats in its own games.
    - `state()` and `restore(state)`: named arrays for the checkpoint. Such a learner trains in
      one process, unless `state_is_shared` says that all processes come to the same arrays.
    - a parameter `payoff` in its constructor, which gets a `Payoff`.

    One that plays its own deals, as `qpg` does, has `play_and_learn` for `choose` and `learn`.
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

        `inputs["episodes"]` has a random id for each seat's episode. Arrays that it adds to
        `inputs` come back in the trajectories.
        """

    def learn(
        self, trajectories: Trajectories, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """One update, `progress` of the way through the run."""

    def parts(self) -> Parts:
        """What a checkpoint must hold besides the network."""
