"""Letting a model from plain sb3-contrib meet our agents."""

import os
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.torch_layers import FlattenExtractor

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import flag
from chinese_ten_env.core.observations import OBSERVATION_SIZE
from chinese_ten_env.core.rules import RulesLike, resolve_rules
from chinese_ten_env.sim.agents import Seeds

from ..models.inference import ACTIVATIONS
from ..models.weights import Architecture, Weights
from ..players.base import Masks, Observations, Scores, ScoringPlayer


def _policy_of(model: Any) -> Any:
    policy = getattr(model, "policy", None)
    shape = getattr(getattr(policy, "observation_space", None), "shape", None)
    if not hasattr(policy, "action_net") or shape != (OBSERVATION_SIZE,):
        raise InputError("Give a MaskablePPO model that was made on chinese_ten/ChineseTen-v0.")
    return policy


class SB3Agent(ScoringPlayer):
    """A live MaskablePPO model as an agent. It plays its likeliest card, and goes on learning."""

    def __init__(self, model: Any, name: str = "sb3") -> None:
        super().__init__(name)
        self._policy = _policy_of(model)
        self._normalizer = model.get_vec_normalize_env()

    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        inputs: NDArray[Any] = observations
        if self._normalizer is not None:
            inputs = self._normalizer.normalize_obs(inputs)
        was_training = self._policy.training
        self._policy.set_training_mode(False)
        with torch.no_grad():
            tensor = torch.tensor(inputs, device=self._policy.device)
            logits = self._policy.get_distribution(tensor, masks.astype(bool)).distribution.logits
        self._policy.set_training_mode(was_training)
        return np.where(masks, logits.cpu().numpy(), -np.inf).astype(np.float32)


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
    normalizes = getattr(model.get_vec_normalize_env(), "norm_obs", False)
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
    Weights(tensors, network, complete, automatic, model.num_timesteps).save(path)
