"""What training needs of a network, and the plain MLP."""

import abc
import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.state import Array
from chinese_ten_env.sim.array import GameArray, Rows

from .weights import Architecture, Weights

HIDDEN_PLANES = 4
"""A flat network's critic sees the hands of the next three seats, and the next flip."""


class Output(NamedTuple):
    logits: Tensor
    values: Any
    """A tensor, or None from an asymmetric critic that was shown no hidden cards."""
    belief_loss: Tensor | None = None
    mean_values: Tensor | None = None
    """The values' means under the inputs' "other_flips"."""


class Network(nn.Module, abc.ABC):
    # These five go into its weights file. `Weights` explains them.
    steps, temperature = 0, 0.0
    standing = history = all_rules = False

    merges_twins = True
    """Whether "masks" may keep only one of the cards that have the same rank and value."""
    learns_beliefs = False
    """Whether `inputs` should say who holds each card, so that `outputs` gives a belief loss."""
    flip_samples = 0
    """How many "other_flips" `inputs` should draw, if its critic sees the next flips."""

    def __init__(self, architecture: Architecture, rules: CompleteRules) -> None:
        super().__init__()
        self.architecture, self.rules = architecture, rules
        self.sees_hidden = architecture.critic == "hidden"

    @abc.abstractmethod
    def inputs(self, array: GameArray, rows: Rows) -> dict[str, Array]:
        """What `outputs` takes for each game's mover. "masks" are the cards to choose among."""

    @abc.abstractmethod
    def outputs(self, inputs: dict[str, Tensor]) -> Output: ...

    def weights(self, with_tensors: bool = True) -> Weights:
        names = "steps", "temperature", "standing", "history", "all_rules"
        header = {name: getattr(self, name) for name in names}
        tensors = tensors_of(self) if with_tensors else {}
        return Weights(tensors, self.architecture, self.rules, auto_capture=True, **header)


class FlatNetwork(Network):
    """A network on the observation as the environment gives it."""

    def inputs(self, array: GameArray, rows: Rows) -> dict[str, Array]:
        observations, masks = array.observe(rows)
        inputs = {"observations": observations, "masks": masks.view(np.bool_)}
        if self.sees_hidden:
            games, bits = array.games, np.zeros((len(rows), HIDDEN_PLANES), np.int64)
            others = (games["mover"][rows, None] + np.arange(1, array.players)) % array.players
            bits[:, : array.players - 1] = games["hands"][rows[:, None], others]
            bits[:, -1] = np.int64(1) << games["deck"][rows, games["lays"][rows] // 2]
            inputs["hidden"] = (bits[..., None] >> np.arange(DECK_SIZE) & 1 > 0).reshape(
                len(rows), -1
            )
        return inputs


class MlpNetwork(FlatNetwork):
    def __init__(self, architecture: Architecture, rules: CompleteRules) -> None:
        super().__init__(architecture, rules)
        critic_inputs = OBSERVATION_SIZE + self.sees_hidden * HIDDEN_PLANES * DECK_SIZE
        self.policy = self._layers(OBSERVATION_SIZE, DECK_SIZE)
        self.critic = self._layers(critic_inputs, 1)
        for parameter in self.policy[-1].parameters():
            parameter.data *= 0.05

    def _layers(self, inputs: int, outputs: int) -> nn.ModuleList:
        sizes = [inputs, *[self.architecture.width] * self.architecture.depth, outputs]
        return nn.ModuleList(map(nn.Linear, sizes, sizes[1:]))

    def outputs(self, inputs: dict[str, Tensor]) -> Output:
        seen = known = inputs["observations"].float()
        if self.sees_hidden and "hidden" not in inputs:
            return Output(_through(self.policy, seen), None)
        if self.sees_hidden:
            known = torch.cat([seen, inputs["hidden"].float()], dim=1)
        return Output(_through(self.policy, seen), _through(self.critic, known)[:, 0])


def _through(layers: nn.ModuleList, units: Tensor) -> Tensor:
    *hidden, last = layers
    for layer in hidden:
        units = layer(units).relu_()
    return last(units).float()


def legal_log_probs(logits: Tensor, masks: Tensor) -> Tensor:
    return torch.where(masks, logits, -1e9).log_softmax(dim=1)


def frozen_copy(network: Network) -> Network:
    frozen = copy.deepcopy(network).eval().requires_grad_(False)
    frozen.zero_grad()
    return frozen


def tensors_of(network: nn.Module) -> dict[str, Array]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_tensors(network: nn.Module, tensors: Any) -> None:
    network.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})
