"""Players from weights. Ours and the plain MLP need no torch."""

from collections.abc import Callable

import numpy as np

from chinese_ten_env import Game, InputError, View
from chinese_ten_env.cards import DECK_SIZE
from chinese_ten_env.engine import layout
from chinese_ten_env.engine.state import SETUP, STATE, Array

from ..extras import require_extra
from ..kernels.critic import CRITIC_WIDTH, Critic
from ..kernels.dense import LANES
from ..kernels.features import feature_size
from ..kernels.hindsight import hidden_size
from ..kernels.network import Layers, logits_of_rows, make_workspace
from .base import Masks, Observations, Scores, ScoringPlayer, Seeds, no_scores, refuse_malformed
from .scripted import ScriptedPlayer
from .weights import Weights

_AUTO_CAPTURE = layout.SWITCHES + 5
_RULES_WITHIN_A_DEAL = (
    slice(layout.VALUES, layout.PLACE),
    slice(layout.HAND_SIZE, layout.SWITCHES + 3),
)
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda units: np.maximum(units, 0),
    "tanh": np.tanh,
}


def _tensor(weights: Weights, name: str, *shape: int) -> Array:
    """A tensor of exactly this shape, since the kernels check no bounds. -1 is any size."""
    tensor = weights.tensors.get(name)
    if tensor is None or tensor.ndim != len(shape):
        raise InputError(f"These weights lack {name}. Copy them again.")
    if any(wanted not in (-1, size) for wanted, size in zip(shape, tensor.shape, strict=True)):
        raise InputError(f"In these weights {name} has the wrong shape. Copy them again.")
    return tensor


def rank_layers(weights: Weights) -> Layers:
    players, width, depth = weights.rules.players or 0, weights.network.width, weights.network.depth
    if width < 1 or width % LANES or depth < 1:
        raise InputError("These weights have an impossible width or depth. Copy them again.")

    def blocks(name: str, *shape: int) -> Array:
        return np.stack([_tensor(weights, name.format(block), *shape) for block in range(depth)])

    arrays = (
        _tensor(weights, "first.weight", width, feature_size(players)).T,
        _tensor(weights, "first.bias", width),
        blocks("own.{}.weight", width, width).transpose(0, 2, 1),
        blocks("pooled.{}.weight", width, width),
        blocks("pooled.{}.bias", width),
        _tensor(weights, "heads.weight", 2 * players, width),
        _tensor(weights, "heads.bias", 2 * players),
    )
    return Layers(*(np.array(array, np.float32, order="C") for array in arrays))


def critic_layers(weights: Weights) -> Critic:
    """The critic of a rank network that was shown the hidden cards."""
    own = _tensor(weights, "critic_own.weight", CRITIC_WIDTH, weights.network.width)
    hidden_features = hidden_size(weights.rules.players or 0)
    hidden = _tensor(weights, "critic_hidden.weight", CRITIC_WIDTH, hidden_features)
    arrays = (
        np.hstack([own, hidden]).T,
        _tensor(weights, "critic_hidden.bias", CRITIC_WIDTH),
        _tensor(weights, "critic_value.0.weight", 2 * CRITIC_WIDTH, CRITIC_WIDTH),
        _tensor(weights, "critic_value.0.bias", 2 * CRITIC_WIDTH),
        _tensor(weights, "critic_value.2.weight", 1, 2 * CRITIC_WIDTH)[0],
        _tensor(weights, "critic_value.2.bias", 1),
    )
    return Critic(*(np.array(array, np.float32, order="C") for array in arrays))


class RankLogits:
    def __init__(self, weights: Weights) -> None:
        self.layers = rank_layers(weights)

    def __call__(self, observations: Observations, masks: Masks) -> Scores:
        logits = no_scores(len(masks))
        scratch = np.zeros(1, STATE), np.zeros(1, SETUP), self.layers, make_workspace(self.layers)
        refuse_malformed(logits_of_rows(*scratch, observations, masks, logits))
        return logits


class MlpLogits:
    def __init__(self, weights: Weights) -> None:
        self._activation = weights.network.activation
        if self._activation not in ACTIVATIONS:
            raise InputError("These weights have an unknown activation. Upgrade chinese-ten.")
        self._layers, inputs = [], layout.OBSERVATION_SIZE
        for index in range(max(weights.network.depth, 0) + 1):
            outputs = -1 if index < weights.network.depth else DECK_SIZE
            matrix = _tensor(weights, f"policy.{index}.weight", outputs, inputs)
            inputs = len(matrix)
            # In doubles, rounding that depends on the size of the batch vanishes in the result.
            bias = _tensor(weights, f"policy.{index}.bias", inputs)
            self._layers.append((matrix.T.astype(np.float64), bias))

    def __call__(self, observations: Observations, masks: Masks) -> Scores:
        units: Array = observations
        for matrix, bias in self._layers[:-1]:
            units = ACTIVATIONS[self._activation](units @ matrix + bias)
        matrix, bias = self._layers[-1]
        return np.where(masks, units @ matrix + bias, -np.inf).astype(np.float32)


def _logits_from(weights: Weights) -> Callable[[Observations, Masks], Scores]:
    if weights.network.kind == "ranks":
        return RankLogits(weights)
    if weights.network.kind == "mlp":
        return MlpLogits(weights)
    require_extra("train", "A network of your own class")
    from ..training.own_network import OwnLogits

    return OwnLogits(weights)


def log_probabilities(logits: Scores) -> Scores:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


class NetworkPlayer(ScoringPlayer):
    """Plays the network's likeliest card. Its preferences are log-probabilities."""

    def __init__(self, name: str, weights: Weights, seed: int | None = 0) -> None:
        super().__init__(name, seed)
        self._weights, self._auto_capture = weights, weights.auto_capture
        opening = Game(weights.rules.players or 0, weights.rules, seed=0).observe()[0]
        self._own_rules = [opening[part] for part in _RULES_WITHIN_A_DEAL]
        self._picker = ScriptedPlayer("greedy")
        try:
            self.logits = _logits_from(weights)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        self._require_own_rules(observations)
        as_trained = observations
        if not isinstance(self.logits, RankLogits):
            as_trained = observations.copy()
            as_trained[:, _AUTO_CAPTURE] = self._auto_capture
        logits = self.logits(as_trained, masks)
        if self._auto_capture:
            # It never had to pick, so it takes the match worth most, as in its training.
            picks = observations[:, layout.PENDING : layout.PENDING + DECK_SIZE].any(axis=1)
            if picks.any():
                logits[picks] = self._picker._scores(
                    observations[picks], masks[picks], seeds[picks]
                )
        return logits

    def _require_own_rules(self, observations: Observations) -> None:
        """The environment's rules are set apart from the agent's, and may not be the same."""
        for part, own in zip(_RULES_WITHIN_A_DEAL, self._own_rules, strict=True):
            if (differs := observations[:, part] != own).any():
                foreign = View(observations[differs.any(axis=1).argmax()])
                self._weights.require_rules(self.name, foreign.rules)

    def preferences(self, observations: object, masks: object, seeds: object = None) -> Scores:
        return log_probabilities(super().preferences(observations, masks, seeds))
