"""The networks that learn. Each makes its own inputs from the games, for the mover."""

import abc
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.state import Array
from chinese_ten_env.sim.array import GameArray, Rows

from ..kernels.hidden import holders_of_rows
from .weights import Architecture

HIDDEN_PLANES = 4


class Output(NamedTuple):
    logits: Tensor
    values: Any
    """A tensor; None from an asymmetric critic that was shown no hidden cards."""
    belief_loss: Tensor | None = None


class Network(nn.Module, abc.ABC):
    standing = False
    """Whether its inputs have the standing of a match added. An observation holds it anyway."""
    history = False
    """Whether its inputs have the features of kernels/history.py added."""
    all_rules = False
    """Whether it has learnt, or is learning, a mix of rules."""
    merges_twins = True
    """Whether "masks" may leave out cards that play just like a lower one."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.sees_hidden = architecture.critic == "hidden"

    @abc.abstractmethod
    def inputs(self, array: GameArray, rows: Rows) -> dict[str, Array]:
        """What `outputs` takes, with the cards to choose among as "masks"."""

    @abc.abstractmethod
    def outputs(self, inputs: dict[str, Tensor]) -> Output: ...

    def targets(self, array: GameArray, rows: Rows) -> dict[str, Array]:
        """What `outputs` also takes, to work out its belief loss."""
        return {}

    def other_flips(
        self, array: GameArray, rows: Rows, samples: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Flips that the critic might have been shown, if the network has `usual_values`."""
        return {}

    def usual_values(self, inputs: dict[str, Tensor]) -> Tensor:
        """The critic's mean value under "other_flips"."""
        raise NotImplementedError


def holders_of(array: GameArray, rows: Rows) -> Array:
    holders = np.empty((len(rows), DECK_SIZE), np.int8)
    holders_of_rows(array.games, array.setups, rows, holders)
    return holders


class FlatNetwork(Network):
    """A network on the observation as the environment gives it."""

    def inputs(self, array: GameArray, rows: Rows) -> dict[str, Array]:
        observations, masks = array.observe(rows)
        inputs = {"observations": observations, "masks": masks.view(np.bool_)}
        if self.sees_hidden:
            # The hands of the next three seats, and the card about to be flipped.
            planes = holders_of(array, rows)[:, None] == np.arange(1, HIDDEN_PLANES + 1)[:, None]
            flips = array.games["deck"][rows, array.games["lays"][rows] // 2]
            planes[np.arange(len(rows)), -1, flips] = True
            inputs["hidden"] = planes.reshape(len(rows), -1)
        return inputs


class MlpNetwork(FlatNetwork):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        critic_inputs = OBSERVATION_SIZE + self.sees_hidden * HIDDEN_PLANES * DECK_SIZE
        self.policy = self._stack(OBSERVATION_SIZE, DECK_SIZE)
        self.critic = self._stack(critic_inputs, 1)
        for parameter in self.policy[-1].parameters():
            parameter.data *= 0.05

    def _stack(self, inputs: int, outputs: int) -> nn.ModuleList:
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


def tensors_of(network: nn.Module) -> dict[str, Array]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}
