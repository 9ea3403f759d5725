"""The networks that learn. Each makes its own inputs from the games, for the mover."""

import abc
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chinese_ten_env import Rules
from chinese_ten_env.cards import DECK_SIZE
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array
from chinese_ten_env.tables import Rows, Tables

from ..kernels.critic import CRITIC_WIDTH
from ..kernels.features import ONE, feature_size, features_of_rows
from ..kernels.hindsight import SEEN, hidden_of_rows, hidden_size, holders_of_rows
from ..kernels.network import POOLING
from ..players.weights import Architecture

HIDDEN_PLANES = 4


class Output(NamedTuple):
    logits: Tensor
    values: Tensor
    belief_loss: Tensor | None = None


class Network(nn.Module, abc.ABC):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.sees_hidden = architecture.critic == "hidden"

    @abc.abstractmethod
    def inputs(self, tables: Tables, rows: Rows) -> dict[str, Array]:
        """What `forward` takes, with the cards to choose among as "masks"."""

    def targets(self, tables: Tables, rows: Rows) -> dict[str, Array]:
        """What `forward` also takes, to work out its belief loss."""
        return {}


def _holders(tables: Tables, rows: Rows) -> Array:
    holders = np.empty((len(rows), DECK_SIZE), np.int8)
    holders_of_rows(tables.games, tables.setups, rows, holders)
    return holders


class RankNetwork(Network):
    """One small network runs on each of the 13 ranks, which hear of each other through their sum.

    A rank gives a base and a slope, and a card's logit is base + slope x value. So suits of equal
    value are alike from the start. kernels/network.py has the same sums, for play.
    """

    card_values: Tensor

    def __init__(self, architecture: Architecture, rules: Rules) -> None:
        super().__init__(architecture)
        players, width, blocks = rules.players or 0, architecture.width, range(architecture.depth)
        self.first = nn.Linear(feature_size(players), width)
        self.own = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in blocks)
        self.pooled = nn.ModuleList(nn.Linear(width, width) for _ in blocks)
        self.heads = nn.Linear(width, 2 * players)
        self.critic_own = nn.Linear(width, CRITIC_WIDTH, bias=not self.sees_hidden)
        if self.sees_hidden:
            self.critic_hidden = nn.Linear(hidden_size(players), CRITIC_WIDTH)
        self.critic_value = nn.Sequential(
            nn.Linear(CRITIC_WIDTH, 2 * CRITIC_WIDTH), nn.ReLU(), nn.Linear(2 * CRITIC_WIDTH, 1)
        )
        for weight in (self.first.weight, *self.own.parameters()):
            nn.init.orthogonal_(weight, gain=1.2)
        self.heads.weight.data *= 0.05
        values = torch.tensor(list((rules.values or {}).values())).view(RANKS, 4) / ONE
        self.register_buffer("card_values", values, persistent=False)

    def inputs(self, tables: Tables, rows: Rows) -> dict[str, Array]:
        features = np.empty((len(rows), RANKS, self.first.in_features), np.int8)
        masks, scratch = np.empty((len(rows), DECK_SIZE), np.int8), np.empty((2, 64), np.int64)
        features_of_rows(tables.games, tables.setups, scratch, rows, features, masks)
        inputs = {"features": features, "masks": masks.view(np.bool_)}
        if self.sees_hidden:
            inputs["hidden"] = np.empty((len(rows), RANKS, self.critic_hidden.in_features), np.int8)
            hidden_of_rows(tables.games, tables.setups, rows, inputs["hidden"])
        return inputs

    def targets(self, tables: Tables, rows: Rows) -> dict[str, Array]:
        return {"holders": _holders(tables, rows)}

    def forward(self, inputs: dict[str, Tensor]) -> Output:
        units = _from_tenths(self.first, inputs["features"]).relu_()
        for own, pooled in zip(self.own, self.pooled, strict=True):
            units = own(units).add_(pooled(units.sum(1) * POOLING).unsqueeze(1)).relu_()
        heads = self.heads(units).float().transpose(1, 2).unsqueeze(3)

        known = self.critic_own(units)
        if self.sees_hidden:
            known = known.add_(_from_tenths(self.critic_hidden, inputs["hidden"]))
        values = self.critic_value(known.relu_().sum(1)).float()

        belief_loss = None
        if "holders" in inputs:
            in_hands = (heads[:, 2::2] + heads[:, 3::2] * self.card_values).flatten(2)
            with_stock = functional.pad(in_hands, (0, 0, 1, 0))
            holders = inputs["holders"].long()
            belief_loss = functional.cross_entropy(with_stock, holders, ignore_index=SEEN)
        logits = (heads[:, 0] + heads[:, 1] * self.card_values).flatten(1)
        return Output(logits, values[:, 0], belief_loss)


def _from_tenths(layer: nn.Linear, tenths: Tensor) -> Tensor:
    """Scaling the weights is far cheaper than scaling the batch."""
    device = tenths.device.type
    reduced = device == "cpu" and torch.is_autocast_enabled(device)
    numbers = tenths.to(torch.bfloat16 if reduced else torch.float32)
    return functional.linear(numbers, layer.weight / ONE, layer.bias)


class FlatNetwork(Network):
    """A network on the observation as the environment gives it."""

    def inputs(self, tables: Tables, rows: Rows) -> dict[str, Array]:
        observations, masks = tables.observe(rows)
        inputs = {"observations": observations, "masks": masks.view(np.bool_)}
        if self.sees_hidden:
            # The hands of the next three seats, and the card about to be flipped.
            planes = _holders(tables, rows)[:, None] == np.arange(1, HIDDEN_PLANES + 1)[:, None]
            flips = tables.games["deck"][rows, tables.games["lays"][rows] // 2]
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

    def forward(self, inputs: dict[str, Tensor]) -> Output:
        seen = known = inputs["observations"].float()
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
