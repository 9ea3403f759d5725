"""From weights to logits. None of this needs torch."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import refuse_malformed
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.state import SETUP, STATE, Array

from ..kernels.critic import CRITIC_WIDTH, HEAD_SCALE, HEADS, CardCritic, Critic
from ..kernels.dense import LANES, aligned
from ..kernels.hidden import hands_size, hidden_size
from ..kernels.network import POOLING, Layers, logits_of_rows, make_workspace
from ..kernels.scripts import no_scores
from ..kernels.sequence_form import card_classes, look_up_rows
from .features import count_features
from .graph import Graph
from .weights import TABLE_KIND, Architecture, Weights

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda units: np.maximum(units, 0),
    "tanh": np.tanh,
}


def checked_tensor(weights: Weights, name: str, *shape: int) -> Array:
    """A tensor of exactly this shape, since the kernels check no bounds. -1 is any size."""
    tensor = weights.tensors.get(name)
    if tensor is None or tensor.ndim != len(shape):
        raise InputError(f"These weights lack {name}. Copy them again.")
    if any(wanted not in (-1, size) for wanted, size in zip(shape, tensor.shape, strict=True)):
        raise InputError(f"In these weights {name} has the wrong shape. Copy them again.")
    return tensor


def rank_layers(weights: Weights) -> Layers:
    heads, width = 2 * weights.rules.players, weights.network.width
    if width < 1 or width % LANES or weights.network.depth < 1:
        raise InputError("These weights have an impossible width or depth. Copy them again.")
    return _layers(
        weights,
        "",
        0,
        checked_tensor(weights, "heads.weight", heads, width),
        checked_tensor(weights, "heads.bias", heads),
    )


def _layers(weights: Weights, prefix: str, more_inputs: int, *heads: Array) -> Layers:
    players, width, depth = weights.rules.players, weights.network.width, weights.network.depth

    def blocks(name: str, *shape: int) -> Array:
        names = (prefix + name.format(block) for block in range(depth))
        return np.stack([checked_tensor(weights, each, *shape) for each in names])

    inputs = count_features(players, weights.standing, weights.history) + more_inputs
    arrays = (
        checked_tensor(weights, f"{prefix}first.weight", width, inputs).T,
        checked_tensor(weights, f"{prefix}first.bias", width),
        blocks("own.{}.weight", width, width).transpose(0, 2, 1),
        blocks("pooled.{}.weight", width, width).transpose(0, 2, 1) * POOLING,
        blocks("pooled.{}.bias", width),
        *heads,
    )
    return Layers(*map(aligned, arrays))


def critic_of(weights: Weights) -> Critic | CardCritic | None:
    """A rank network's critic, if it was shown the hidden cards."""
    if weights.network.critic != "cards":
        return _critic_head(weights) if weights.network.critic == "hidden" else None
    players, width = weights.rules.players, weights.network.width
    matrix = checked_tensor(weights, "critic.heads", HEADS, players, width)
    bias = checked_tensor(weights, "critic.heads_bias", HEADS * players).reshape(HEADS, players)
    matrix, bias = (
        HEAD_SCALE * (each - each.mean(axis=1, keepdims=True)) for each in (matrix, bias)
    )
    heads = matrix.reshape(-1, width), bias.ravel()
    return CardCritic(_layers(weights, "critic.", hands_size(players), *heads))


def _critic_head(weights: Weights) -> Critic:
    own = checked_tensor(weights, "critic_own.weight", CRITIC_WIDTH, weights.network.width)
    hidden_features = hidden_size(weights.rules.players)
    hidden = checked_tensor(weights, "critic_hidden.weight", CRITIC_WIDTH, hidden_features)
    arrays = (
        np.hstack([own, hidden]).T,
        checked_tensor(weights, "critic_hidden.bias", CRITIC_WIDTH),
        checked_tensor(weights, "critic_value.0.weight", 2 * CRITIC_WIDTH, CRITIC_WIDTH),
        checked_tensor(weights, "critic_value.0.bias", 2 * CRITIC_WIDTH),
        checked_tensor(weights, "critic_value.2.weight", 1, 2 * CRITIC_WIDTH)[0],
        checked_tensor(weights, "critic_value.2.bias", 1),
    )
    return Critic(*map(aligned, arrays))


class RankLogits:
    def __init__(self, weights: Weights) -> None:
        self.layers = rank_layers(weights)

    def __call__(self, observations: Array, masks: Array) -> Array:
        logits = no_scores(len(masks))
        scratch = np.zeros(1, STATE), np.zeros(1, SETUP), self.layers, make_workspace(self.layers)
        refuse_malformed(logits_of_rows(*scratch, observations, masks, logits))
        return logits


class MlpLogits:
    def __init__(self, weights: Weights) -> None:
        self._activation = weights.network.activation
        if self._activation not in ACTIVATIONS:
            raise InputError("These weights have an unknown activation. Upgrade chinese-ten.")
        self._layers, inputs = [], OBSERVATION_SIZE
        for index in range(max(weights.network.depth, 0) + 1):
            outputs = -1 if index < weights.network.depth else DECK_SIZE
            matrix = checked_tensor(weights, f"policy.{index}.weight", outputs, inputs)
            inputs = len(matrix)
            # In doubles, rounding that depends on the size of the batch vanishes in the result.
            bias = checked_tensor(weights, f"policy.{index}.bias", inputs)
            self._layers.append((matrix.T.astype(np.float64), bias))

    def __call__(self, observations: Array, masks: Array) -> Array:
        units: Array = observations
        for matrix, bias in self._layers[:-1]:
            units = ACTIVATIONS[self._activation](units @ matrix + bias)
        matrix, bias = self._layers[-1]
        return np.where(masks, units @ matrix + bias, -np.inf).astype(np.float32)


def logits_from(weights: Weights) -> Callable[[Array, Array], Array]:
    if weights.network.kind == "ranks":
        return RankLogits(weights)
    if weights.network.kind == "mlp":
        return MlpLogits(weights)
    if weights.graph is None:
        raise InputError("These weights have an unknown kind of network. Upgrade chinese-ten.")
    return Graph(weights.graph, weights.tensors)


class PolicyTable(NamedTuple):
    """A solved policy, with a row for each information set up to suits."""

    keys: Array
    """Hashes of the information sets, in rising order."""
    chances: Array
    """[information set, slot], with slots as in kernels/sequence_form.py."""
    twins: Array

    @classmethod
    def of(cls, weights: Weights) -> Self:
        keys = checked_tensor(weights, "keys", -1)
        chances = checked_tensor(weights, "chances", len(keys), weights.rules.hand_size)
        twins = card_classes(weights.rules, merge_suits=True)
        return cls(keys.astype(np.uint64), np.maximum(chances, 0).astype(np.float32), twins)

    def weights(self, rules: CompleteRules, iterations: int) -> Weights:
        tensors = {"keys": self.keys, "chances": self.chances}
        return Weights(tensors, Architecture(TABLE_KIND, 0, 0), rules, True, iterations)

    def look_up(self, observations: Array, masks: Array) -> Array:
        """Chances[row, card]; all 0 where there is no entry."""
        policy, scratch = np.zeros(masks.shape), (np.zeros(1, STATE), np.zeros(1, SETUP))
        refuse_malformed(look_up_rows(*scratch, *self, observations, policy))
        return policy * (masks != 0)
