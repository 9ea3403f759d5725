"""Letting a model from plain sb3-contrib meet our agents."""

import os
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.torch_layers import FlattenExtractor

from chinese_ten_env import InputError
from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import flag
from chinese_ten_env.core.observations import OBSERVATION_SIZE
from chinese_ten_env.core.rules import RulesLike, resolve_rules
from chinese_ten_env.sim.agents import Seeds

from ..models.features import AUTO_CAPTURE, other_rules, rules_signature
from ..models.inference import ACTIVATIONS
from ..models.weights import Architecture, Weights
from ..players.base import Masks, Observations, Scores, ScoringPlayer
from .provenance import normalizer_of, plain_views


def _policy_of(model: Any) -> Any:
    policy = getattr(model, "policy", None)
    shape = getattr(getattr(policy, "observation_space", None), "shape", None)
    cards = getattr(getattr(policy, "action_space", None), "n", None)
    is_actor = hasattr(policy, "action_net") and not hasattr(policy, "lstm_actor")
    if not is_actor or (shape, cards) != ((OBSERVATION_SIZE,), DECK_SIZE):
        raise InputError(
            "Give a MaskablePPO, PPO or A2C model that was made on chinese_ten/ChineseTen-v0."
        )
    return policy


@dataclass(frozen=True)
class _Normalization:
    mean: NDArray[Any]
    spread: NDArray[Any]
    limit: float

    def normalize_obs(self, observations: NDArray[Any]) -> NDArray[np.float32]:
        scaled = np.clip((observations - self.mean) / self.spread, -self.limit, self.limit)
        return np.asarray(scaled, np.float32)


class SB3Agent(ScoringPlayer):
    """A live model as an agent. It plays its likeliest card, and goes on learning."""

    _untrained: Any = None

    def __init__(self, model: Any, name: str = "sb3") -> None:
        super().__init__(name)
        self._policy = _policy_of(model)
        self._normalizer = normalizer_of(model)
        self._untrained = None if model.num_timesteps else model

    def __getstate__(self) -> dict[str, Any]:
        """Without the graph of the last gradient step, and without the environment."""
        self._look_again()
        self._policy.action_dist.distribution = None
        normalizer = self._normalizer
        if normalizer is not None and not isinstance(normalizer, _Normalization):
            statistics = normalizer.obs_rms
            spread = np.sqrt(statistics.var + normalizer.epsilon)
            normalizer = _Normalization(statistics.mean, spread, normalizer.clip_obs)
        return vars(self) | {"_normalizer": normalizer, "_untrained": None}

    def _look_again(self) -> None:
        """What a model sees shows only once it has begun to learn."""
        if self._untrained is not None and self._untrained.num_timesteps:
            self._normalizer, self._untrained = normalizer_of(self._untrained), None

    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        self._look_again()
        inputs: NDArray[Any] = observations
        if self._normalizer is not None:
            inputs = self._normalizer.normalize_obs(inputs)
        was_training = self._policy.training
        self._policy.set_training_mode(False)
        with torch.no_grad():
            tensor = torch.tensor(inputs, device=self._policy.device)
            logits = self._policy.get_distribution(tensor).distribution.logits.cpu()
            logits = torch.where(torch.tensor(masks != 0), logits, -torch.inf).log_softmax(dim=1)
        self._policy.set_training_mode(was_training)
        return logits.float().numpy()


def export_model(
    model: Any,
    path: str | os.PathLike[str],
    players: int = 2,
    rules: RulesLike = "standard",
    *,
    auto_capture: bool = False,
) -> None:
    """Save an `MlpPolicy` as weights that every command takes, and that play without torch.

    `players`, `rules` and `auto_capture` must be those of the environment that it trained in.
    """
    policy = _policy_of(model)
    activation = policy.activation_fn.__name__.lower()
    normalizes = normalizer_of(model) is not None
    flat = type(policy.pi_features_extractor) is FlattenExtractor
    modules = list(policy.mlp_extractor.policy_net)
    plain = all(type(module) in (torch.nn.Linear, policy.activation_fn) for module in modules)
    if normalizes or not flat or not plain or activation not in ACTIVATIONS:
        raise InputError(
            "Only a plain MlpPolicy with Tanh or ReLU, on unnormalised observations, can be "
            "exported. Use SB3Agent(model) for this one."
        )
    layers = [module for module in modules if isinstance(module, torch.nn.Linear)]
    tensors = {
        f"policy.{index}.{name}": tensor.cpu().numpy()
        for index, layer in enumerate([*layers, policy.action_net])
        for name, tensor in layer.state_dict().items()
    }
    network = Architecture("mlp", policy.action_net.in_features, len(layers), activation=activation)
    complete, automatic = resolve_rules(rules, players), flag("auto_capture", auto_capture)
    seen = model._last_obs if model._last_obs is not None else model._last_original_obs
    if seen is not None and (views := plain_views(seen)):
        games = {(view.players, bool(view.observation[AUTO_CAPTURE])) for view in views}
        foreign = other_rules(np.asarray(seen, np.uint8), rules_signature(complete))
        if (complete.players, automatic) not in games or any(foreign):
            warnings.warn(
                "This model last played another game than the one given, and may play this one "
                "badly. Give the players, rules and auto_capture of its environment.",
                stacklevel=2,
            )
    Weights(tensors, network, complete, automatic, model.num_timesteps).save(path)
