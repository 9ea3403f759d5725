"""What training needs of a network, and the plain MLP."""

import abc
import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.machine import run_split
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array
from chinese_ten_env.sim.array import GameArray, Rows

from ..kernels.features import make_scratch
from ..kernels.hidden import hands_size, hidden_size
from ..kernels.self_play import write_inputs_of_rows
from .card_critic import CardCritic
from .features import FEATURES, HISTORY, OBSERVATIONS, count_features, history_tokens
from .weights import Architecture, Weights

HIDDEN_PLANES = 4
"""A flat network's critic sees the hands of the next three seats, and the next flip."""

_CARD_CRITIC_SHAPE = 48, 1
"""The width and depth of the critic of cards beside a flat network."""
_ROWS_WORTH_A_THREAD = 256


class Output(NamedTuple):
    logits: Tensor
    values: Any
    """A tensor, or None from an asymmetric critic that was shown no hidden cards."""
    belief_loss: Tensor | None = None
    mean_values: Tensor | None = None
    """The values' means under the inputs' "other_flips"."""


class Network(nn.Module, abc.ABC):
    # These three go into its weights file. `Weights` explains them.
    steps, temperature, all_rules = 0, 0.0, False

    critic: Any

    merges_twins = True
    """Whether "masks" may keep only one of the cards that have the same rank and value."""
    learns_beliefs = False
    """Whether `inputs` should say who holds each card, so that `outputs` gives a belief loss."""
    flip_samples = 0
    """How many "other_flips" `inputs` should draw, if its critic sees the next flips."""

    def __init__(
        self,
        architecture: Architecture,
        rules: CompleteRules,
        standing: bool = False,
        history: bool = False,
    ) -> None:
        super().__init__()
        self.architecture, self.rules = architecture, rules
        self.standing, self.history = standing, history
        self.feature_size = count_features(rules.players, standing, history)
        self.sees_hidden = architecture.critic == "hidden"
        self.has_card_critic = architecture.critic == "cards"

    @abc.abstractmethod
    def inputs(self, array: GameArray, rows: Rows) -> dict[str, Array]:
        """What `outputs` takes for each game's mover. "masks" are the cards to choose among."""

    def outputs(self, inputs: dict[str, Tensor]) -> Output:
        output = self._outputs(inputs)
        if "hands" not in inputs:
            return output
        policy = legal_log_probs(output.logits.detach(), inputs["masks"]).softmax(dim=1)
        return output._replace(values=self.critic(inputs).of_policy(policy)[:, 0])

    @abc.abstractmethod
    def _outputs(self, inputs: dict[str, Tensor]) -> Output:
        """Without the critic of cards."""

    def weights(self, with_tensors: bool = True) -> Weights:
        names = "steps", "temperature", "standing", "history", "all_rules"
        header = {name: getattr(self, name) for name in names}
        tensors = tensors_of(self) if with_tensors else {}
        return Weights(tensors, self.architecture, self.rules, auto_capture=True, **header)

    def _rank_inputs(
        self, array: GameArray, rows: Rows, hidden: bool = False, holders: bool = False
    ) -> dict[str, Array]:
        """The features of each rank, and what this network's critic sees beside them."""

        def room(is_needed: bool, *shape: int, dtype: type = np.int8) -> Array:
            return np.empty((len(rows), *shape[:-1], shape[-1] * is_needed), dtype)

        players, by_cards = array.players, self.has_card_critic
        inputs = {
            "features": room(True, RANKS, self.feature_size),
            "masks": room(True, DECK_SIZE),
            "card_values": room(by_cards or self.all_rules, DECK_SIZE, dtype=np.uint8),
            "hidden": room(hidden, RANKS, hidden_size(players)),
            "other_flips": room(hidden and self.flip_samples > 0, self.flip_samples, players),
            "hands": room(by_cards, RANKS, hands_size(players)),
            "flips": room(by_cards, DECK_SIZE),
            "holders": room(holders, DECK_SIZE),
        }
        shared = array.games, array.setups, self.merges_twins
        by_row = rows, room(True, *make_scratch().shape, dtype=np.int64), *inputs.values()
        run_split(write_inputs_of_rows, shared, by_row, array.threads, _ROWS_WORTH_A_THREAD)
        inputs["masks"] = inputs["masks"].view(np.bool_)
        return {name: each for name, each in inputs.items() if each.shape[-1]}


class FlatNetwork(Network):
    """Any network but the rank network. It may tell every card from every other."""

    reads: tuple[str, ...] = (OBSERVATIONS,)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if self.has_card_critic:
            self.critic = CardCritic(self.feature_size, *_CARD_CRITIC_SHAPE, self.rules)

    @property
    def uses_features(self) -> bool:
        return self.has_card_critic or FEATURES in self.reads

    def inputs(self, array: GameArray, rows: Rows) -> dict[str, Array]:
        observations, masks = array.observe(rows)
        inputs = self._rank_inputs(array, rows) if self.uses_features else {}
        inputs["masks"] = masks.view(np.bool_)
        if OBSERVATIONS in self.reads:
            inputs["observations"] = observations
        if HISTORY in self.reads:
            inputs["tokens"] = history_tokens(observations).astype(np.int16)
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
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.policy = self._layers(OBSERVATION_SIZE, DECK_SIZE)
        if not self.has_card_critic:
            hidden = self.sees_hidden * HIDDEN_PLANES * DECK_SIZE
            self.critic = self._layers(OBSERVATION_SIZE + hidden, 1)
        for parameter in self.policy[-1].parameters():
            parameter.data *= 0.05

    def _layers(self, inputs: int, outputs: int) -> nn.ModuleList:
        sizes = [inputs, *[self.architecture.width] * self.architecture.depth, outputs]
        return nn.ModuleList(map(nn.Linear, sizes, sizes[1:]))

    def _outputs(self, inputs: dict[str, Tensor]) -> Output:
        seen = known = inputs["observations"].float()
        if self.has_card_critic or (self.sees_hidden and "hidden" not in inputs):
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
