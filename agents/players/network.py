"""Players from stored weights: a network, its sampled form, and a solved policy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import log_softmax

from chinese_ten_env.core.errors import InputError, naming
from chinese_ten_env.sim.agents import Seeds

from ..extras import require_extra
from ..kernels.playouts import RolloutPolicy
from ..kernels.scripts import GREEDY, script_scores
from ..models.features import AUTO_CAPTURE, awaits_pick, rules_signature
from ..models.inference import PolicyTable, RankLogits, logits_from
from ..models.weights import Weights
from .base import (
    SCRIPTS,
    FixedPlayer,
    Masks,
    MixedPlayer,
    Observations,
    Probabilities,
    Scores,
    ScriptedPlayer,
    one_hot,
)


class NetworkPlayer(FixedPlayer):
    """Plays the network's likeliest card. `kind` is a user's class to run the weights in."""

    def __init__(self, name: str, weights: Weights, seed: int | None = 0, kind: Any = None) -> None:
        super().__init__(name, seed)
        self.weights, self._own_rules = weights, rules_signature(weights.rules)
        self.logits: Callable[[Observations, Masks], Scores]
        if kind is not None:
            require_extra("train", "A network of your own class")
            from ..models.user_network import UserLogits
        with naming(name):
            self.logits = logits_from(weights) if kind is None else UserLogits(kind, weights)

    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        return self.logits_of(observations, masks)

    def logits_of(self, observations: Observations, masks: Masks) -> Scores:
        self.weights.require_observed_rules(self.name, observations, self._own_rules)
        as_trained = observations
        if not (isinstance(self.logits, RankLogits) or self.weights.any_game):
            as_trained = observations.copy()
            as_trained[:, AUTO_CAPTURE] = self.weights.auto_capture
        logits = self.logits(as_trained, masks)
        # A network that was trained with automatic picks takes the most valuable match.
        if self.weights.auto_capture and (picks := awaits_pick(observations)).any():
            logits[picks] = script_scores(GREEDY, observations[picks], masks[picks])
        return logits

    def preferences(self, observations: Any, masks: Any, seeds: Any = None) -> Scores:
        """Log-probabilities."""
        return np.asarray(log_softmax(super().preferences(observations, masks, seeds), axis=1))


class SampledPlayer(MixedPlayer):
    """Draws its card from softmax(logits / temperature)."""

    def __init__(self, network: NetworkPlayer, temperature: float, seed: int | None) -> None:
        super().__init__(network.name, seed)
        self.network, self.temperature = network, temperature

    def _policy(self, observations: Observations, masks: Masks, seeds: Seeds) -> Probabilities:
        logits = self.network.logits_of(observations, masks).astype(np.float64)
        policy = np.exp((logits - logits.max(axis=1, keepdims=True)) / self.temperature)
        if self.network.weights.auto_capture and (picks := awaits_pick(observations)).any():
            policy[picks] = one_hot(logits[picks].argmax(axis=1))
        return policy / policy.sum(axis=1, keepdims=True)


class TablePlayer(MixedPlayer):
    """A tabular policy, as `solve` writes it."""

    def __init__(self, name: str, weights: Weights, seed: int | None = 0) -> None:
        super().__init__(name, seed)
        self.weights, self._own_rules = weights, rules_signature(weights.rules)
        self._table = PolicyTable.of(weights)

    def _policy(self, observations: Observations, masks: Masks, seeds: Seeds) -> Probabilities:
        self.weights.require_observed_rules(self.name, observations, self._own_rules)
        policy = self._table.look_up(observations, masks)
        if (picks := awaits_pick(observations)).any():
            best = script_scores(GREEDY, observations[picks], masks[picks]).argmax(axis=1)
            policy[picks] = one_hot(best)
        totals = policy.sum(axis=1, keepdims=True)
        if not totals.all():
            raise InputError(
                f"{self.name} has no entry for this position. It needs the whole history of the "
                "deal, which a typed position lacks."
            )
        return policy / totals


def unsampled(agent: Any) -> Any:
    """The network behind a `SampledPlayer`; any other agent as it is."""
    return agent.network if isinstance(agent, SampledPlayer) else agent


def compiled_policy(agent: object) -> RolloutPolicy | None:
    """A script or rank network as kernels play it. None for other agents, and for subclasses."""
    if type(agent) is ScriptedPlayer:
        return RolloutPolicy(SCRIPTS[agent.name])
    temperature = 0.0
    if type(agent) is SampledPlayer:
        temperature, agent = agent.temperature, agent.network
    if type(agent) is NetworkPlayer and isinstance(agent.logits, RankLogits):
        return RolloutPolicy(GREEDY, agent.logits.layers, temperature=temperature)
    return None
