"""What an algorithm must offer to the training loop, which does all the rest."""

from typing import Any, ClassVar, Protocol

import numpy as np
import torch

from chinese_ten_env.core.observations import Array

from ..models.networks import Network
from .compute import Choice, Compute
from .trajectories import Trajectories


class Learner(Protocol):
    """It chooses cards while deals are played, and then learns from those deals.

    Every draw must come from the `rng` given or from torch's generator, which the loop seeds.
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
        """A card for each row, by its own network or a snapshot of it."""

    def learn(
        self, trajectories: Trajectories, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """One update, `progress` of the way through the run."""

    def parts(self) -> dict[str, torch.nn.Module | torch.optim.Optimizer]:
        """What a checkpoint must hold besides the network."""
