"""Players from weights."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from chinese_ten_env.core.errors import naming
from chinese_ten_env.sim.agents import Seeds

from ..extras import require_extra
from ..kernels.scripts import GREEDY, script_scores
from ..models.features import AUTO_CAPTURE, awaits_pick, rules_signature
from ..models.inference import RankLogits, logits_from
from ..models.weights import Weights
from .base import (
    FixedPlayer,
    Masks,
    MixedPlayer,
    Observations,
    Probabilities,
    Scores,
    one_hot,
)
from .guide import Guide


def log_probabilities(logits: Scores) -> Scores:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


class NetworkPlayer(FixedPlayer):
    """Plays the network's likeliest card. Its preferences are log-probabilities.

    `kind` is a user's class to run the weights in.
    """

    def __init__(self, name: str, weights: Weights, seed: int | None = 0, kind: Any = None) -> None:
        super().__init__(name, seed)
        self._weights, self._auto_capture = weights, weights.auto_capture
        self._own_rules = rules_signature(weights.rules)
        self.logits: Callable[[Observations, Masks], Scores]
        if kind is not None:
            require_extra("train", "A network of your own class")
            from ..models.user_network import UserLogits
        with naming(name):
            self.logits = logits_from(weights) if kind is None else UserLogits(kind, weights)

    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        self._weights.require_observed_rules(self.name, observations, self._own_rules)
        as_trained = observations
        if not (isinstance(self.logits, RankLogits) or self._weights.any_game):
            as_trained = observations.copy()
            as_trained[:, AUTO_CAPTURE] = self._auto_capture
        logits = self.logits(as_trained, masks)
        # It never had to pick, so it takes the match worth most, as in its training.
        if self._auto_capture and (picks := awaits_pick(observations)).any():
            logits[picks] = script_scores(GREEDY, observations[picks], masks[picks])
        return logits

    @cached_property
    def guide(self) -> Guide:
        """Of a rank network."""
        return Guide.of(self._weights)

    def preferences(self, observations: object, masks: object, seeds: object = None) -> Scores:
        return log_probabilities(super().preferences(observations, masks, seeds))


class SampledPlayer(MixedPlayer):
    """Draws from the softmax of a network's logits over `temperature`."""

    def __init__(self, network: NetworkPlayer, temperature: float, seed: int | None) -> None:
        super().__init__(network.name, seed)
        self.network, self.temperature = network, temperature

    def _policy(self, observations: Observations, masks: Masks, seeds: Seeds) -> Probabilities:
        logits = self.network._scores(observations, masks, seeds).astype(np.float64)
        policy = np.exp((logits - logits.max(axis=1, keepdims=True)) / self.temperature)
        if self.network._auto_capture and (picks := awaits_pick(observations)).any():
            policy[picks] = one_hot(logits[picks].argmax(axis=1))
        return policy / policy.sum(axis=1, keepdims=True)


def unsampled(agent: Any) -> Any:
    """The network behind a sampled spec; any other agent as it is."""
    return agent.network if isinstance(agent, SampledPlayer) else agent
