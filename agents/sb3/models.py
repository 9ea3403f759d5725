"""A Stable-Baselines3 model as an agent, live or exported to a file."""

import copy
import os
import warnings
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
import torch
from scipy.special import log_softmax
from stable_baselines3.common.torch_layers import FlattenExtractor

from chinese_ten_env import Game, InputError, View, sample_game
from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import flag
from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.observations import (
    OBSERVATION_SIZE,
    Array,
    observation_array,
    observation_fields,
)
from chinese_ten_env.core.rules import CompleteRules, RulesLike, resolve_rules
from chinese_ten_env.envs import spaces
from chinese_ten_env.sim.agents import Seeds

from ..kernels.scripts import GREEDY, script_scores
from ..models.export import Policy, export_graph, require_agreement
from ..models.features import AUTO_CAPTURE, FEATURES, awaits_pick
from ..models.graph import Graph
from ..models.inference import ACTIVATIONS
from ..models.rank_network import RankNetwork
from ..models.weights import (
    ONNX_KIND,
    WEIGHTS_VERSION,
    Architecture,
    Weights,
    require_replaceable_weights,
)
from ..players.base import Masks, Observations, Scores, ScoringPlayer
from ..storage import HEADER_KEY, header_text, with_checksum
from .policy import rank_network_of

_ROWS_CHECKED = 16
_LOAD_BOTH = (
    "Load the statistics that it was trained with too, as in "
    'MaskablePPO.load(path, env=VecNormalize.load("stats.pkl", env)).'
)


def _policy_of(model: Any) -> Any:
    policy = getattr(model, "policy", None)
    shape = getattr(getattr(policy, "observation_space", None), "shape", None)
    cards = getattr(getattr(policy, "action_space", None), "n", None)
    if hasattr(policy, "lstm_actor"):
        raise InputError(
            "A recurrent policy keeps a state between moves. Write an agent whose act takes "
            "episodes, and passes each episode's state to model.predict."
        )
    if (shape, cards) != ((OBSERVATION_SIZE,), DECK_SIZE):
        raise InputError(
            "Give a Stable-Baselines3 model that was made on chinese_ten/ChineseTen-v0."
        )
    return policy


class _Logits(Policy):
    """From plain observations to a policy's logits, or to its action values."""

    def __init__(self, policy: Any, normalizer: Any) -> None:
        super().__init__()
        self.policy, self.limit = policy, normalizer and float(normalizer.clip_obs)
        if normalizer:
            statistics = normalizer.obs_rms
            spread = np.sqrt(statistics.var + normalizer.epsilon)
            self.mean = torch.tensor(statistics.mean, dtype=torch.float32, device=policy.device)
            self.spread = torch.tensor(spread, dtype=torch.float32, device=policy.device)

    def forward(self, observations: torch.Tensor) -> Any:
        if self.limit is not None:
            observations = ((observations - self.mean) / self.spread).clamp(-self.limit, self.limit)
        if hasattr(self.policy, "get_distribution"):
            return self.policy.get_distribution(observations).distribution.logits
        if hasattr(self.policy, "quantile_net"):
            return self.policy.quantile_net(observations).mean(dim=1)
        return self.policy.q_net(observations)


class _RankLogits(Policy):
    reads = (FEATURES,)

    def __init__(self, network: RankNetwork) -> None:
        super().__init__()
        self.network, self.standing, self.history = network, network.standing, network.history

    def forward(self, features: torch.Tensor) -> Any:
        return self.network.outputs({"features": features}).logits


def _without_last_distribution(policy: Any) -> Any:
    """The last distribution holds autograd's graph, which can't be copied."""
    if hasattr(policy, "action_dist"):
        policy.action_dist.distribution = None
    return policy


class SB3Agent(ScoringPlayer):
    """A live model as an agent. It plays its likeliest card, by the weights that it has now."""

    _untrained: Any = None

    def __init__(self, model: Any, name: str = "sb3") -> None:
        super().__init__(name)
        self._policy = _policy_of(model)
        self._look_at(model)

    def _look_at(self, model: Any) -> None:
        self._normalizer, views = _normalizer_of(model), _plain_views(_last_seen(model))
        self.trained_rules = views[0].rules if views else None
        self._auto_capture = bool(views and views[0].observation[AUTO_CAPTURE])
        self._untrained = None if model.num_timesteps else model

    def __getstate__(self) -> dict[str, Any]:
        """Without the environment, of which only the statistics are needed."""
        self._recheck_model()
        _without_last_distribution(self._policy)
        kept = ("obs_rms", "epsilon", "clip_obs")
        statistics = self._normalizer and SimpleNamespace(
            **{name: getattr(self._normalizer, name) for name in kept}
        )
        return vars(self) | {"_normalizer": statistics, "_untrained": None}

    def _recheck_model(self) -> None:
        """Which observations a model sees can be checked only once it has begun to learn."""
        if self._untrained is not None and self._untrained.num_timesteps:
            self._look_at(self._untrained)

    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        self._recheck_model()
        was_training = self._policy.training
        self._policy.set_training_mode(False)
        with torch.no_grad():
            inputs = torch.tensor(observations, dtype=torch.float32, device=self._policy.device)
            if self._auto_capture:
                inputs[:, AUTO_CAPTURE] = 1
            logits = _Logits(self._policy, self._normalizer)(inputs).cpu()
            logits = torch.where(torch.tensor(masks != 0), logits, -torch.inf).log_softmax(dim=1)
        self._policy.set_training_mode(was_training)
        scores = logits.float().numpy()
        # A model that was trained with automatic picks takes the most valuable match.
        if self._auto_capture and (picks := awaits_pick(observations)).any():
            scores[picks] = log_softmax(script_scores(GREEDY, observations[picks], masks[picks]), 1)
        return scores


def export_model(
    model: Any,
    path: str | os.PathLike[str],
    players: int | None = None,
    rules: RulesLike | None = None,
    *,
    auto_capture: bool | None = None,
) -> None:
    """Save a model as a file that every command takes as an agent, and that plays without torch.

    A path that ends in .onnx takes any policy, with its `VecNormalize`. Any other takes a
    `RankPolicy` or a plain `MlpPolicy`, as a weights file. The game is by default the one that the
    model last played.
    """
    policy, normalizer = _policy_of(model), _normalizer_of(model)
    game = _game_of(model, players, rules, auto_capture)
    if network := rank_network_of(policy):
        network = _copy_for(network, game[0], model.num_timesteps)
    game = game[0], game[1] or network is not None
    if not os.fspath(path).lower().endswith(".onnx"):
        if network:
            return network.save(path)
        weights = Weights(*_as_mlp(policy, normalizer), *game, model.num_timesteps)
        require_replaceable_weights(path, weights.network.kind)
        return weights.save(path)
    require_replaceable_weights(path, ONNX_KIND)
    module = (
        _RankLogits(network)
        if network
        else _Logits(copy.deepcopy(_without_last_distribution(policy)).cpu(), normalizer)
    ).eval()
    header = Weights({}, Architecture(ONNX_KIND, 0, 0), *game, model.num_timesteps).header()
    try:
        graph = export_graph(module, game[0], external=())
        graph.metadata_props.add(
            key=HEADER_KEY, value=header_text("weights", WEIGHTS_VERSION, header)
        )
        require_agreement(Graph(content := graph.SerializeToString(), {}), module, game[0])
    except InputError as error:
        raise InputError(f"This policy: {error} Use SB3Agent(model) for it.") from error
    write_atomically(path, with_checksum(content))


def _copy_for(network: RankNetwork, rules: CompleteRules, steps: int) -> RankNetwork:
    weights = network.weights()
    weights.require_players("This model", rules.players)
    return RankNetwork.of(replace(weights, rules=rules, steps=steps))


def _as_mlp(policy: Any, normalizer: Any) -> tuple[dict[str, Array], Architecture]:
    activation = policy.activation_fn.__name__.lower()
    is_flat = type(getattr(policy, "pi_features_extractor", None)) is FlattenExtractor
    is_stock = type(policy).__module__.startswith(("stable_baselines3.", "sb3_contrib."))
    modules = list(policy.mlp_extractor.policy_net) if is_flat and is_stock else [None]
    is_plain = all(type(module) in (torch.nn.Linear, policy.activation_fn) for module in modules)
    if normalizer or not is_plain or activation not in ACTIVATIONS:
        raise InputError(
            "Only RankPolicy, or a plain MlpPolicy with Tanh or ReLU on unnormalised observations, "
            "fits a weights file. Export this one to a name that ends in .onnx."
        )
    layers = [module for module in modules if isinstance(module, torch.nn.Linear)]
    tensors = {
        f"policy.{index}.{name}": tensor.cpu().numpy()
        for index, layer in enumerate([*layers, policy.action_net])
        for name, tensor in layer.state_dict().items()
    }
    width = policy.action_net.in_features
    return tensors, Architecture("mlp", width, len(layers), activation=activation)


def _last_seen(model: Any) -> Any:
    return model._last_obs if model._last_original_obs is None else model._last_original_obs


def last_view(model: Any) -> View:
    """Of a model that is learning: the first game's position, which shows the players and rules."""
    _policy_of(model), _normalizer_of(model)  # They refuse other games and changed observations.
    return View(observation_array(_last_seen(model), 2)[0])


def _game_of(
    model: Any, players: int | None, rules: RulesLike | None, auto_capture: bool | None
) -> tuple[CompleteRules, bool]:
    """The rules, and whether picks are automatic: as given, or else as the model last saw them."""
    seen = _last_seen(model)
    if seen is None and (env := model.get_env()):  # It is new, or was loaded with this env.
        seen = env.unwrapped.reset()
    views = _plain_views(seen)
    view = views[0] if views else Game().view()
    played = view.rules, bool(view.observation[AUTO_CAPTURE])
    players = view.players if players is None else players
    if rules is None:
        rules = view.rules if players == view.players else "standard"
    complete = resolve_rules(rules, players)
    automatic = played[1] if auto_capture is None else flag("auto_capture", auto_capture)
    if views and (complete.differences(played[0]) or automatic != played[1]):
        warnings.warn(
            "This model last played another game than the one given, and may play this one badly.",
            stacklevel=3,
        )
    return complete, automatic


def _normalizer_of(model: Any) -> Any:
    """The `VecNormalize` that observations must go through, if any. Other wrappers are refused.

    It goes by the last observations that the model saw, which even a saved model keeps.
    """
    normalizer, seen = model.get_vec_normalize_env(), model._last_obs
    is_trained, was_wrapped = model.num_timesteps > 0, model._last_original_obs is not None
    normalizes = bool(normalizer is not None and normalizer.norm_obs)
    if is_trained and seen is None:  # Giving it an environment has wiped them.
        if was_wrapped and (
            normalizer is None or (normalizes and _has_fresh_statistics(normalizer, model))
        ):
            raise InputError(
                f"This model was trained under VecNormalize. {_LOAD_BOTH} "
                "If that left the observations alone, load it without env."
            )
        if (env := model.get_env()) and any(env.env_is_wrapped(gymnasium.ObservationWrapper)):
            raise InputError(
                "This model's environment has an observation wrapper. Load the model without "
                "env, which keeps the observations that show what it was trained on."
            )
        if normalizes and not was_wrapped:
            raise InputError("This model was trained without VecNormalize. Load it without one.")
    if normalizes:
        seen = model._last_original_obs
    if seen is None:
        ours, own = spaces.observation_space(), model.observation_space
        is_plain = np.array_equal(ours.low, own.low) and np.array_equal(ours.high, own.high)
    else:
        is_plain = _plain_views(seen) is not None
    if not is_plain and was_wrapped and not normalizes:
        raise InputError(f"This model was trained under VecNormalize. {_LOAD_BOTH}")
    if not is_plain:
        raise InputError(
            "This model saw observations that a wrapper had changed. Write an agent whose "
            "act(observations, masks, seeds) changes them the same way, and calls model.predict."
        )
    return normalizer if normalizes else None


def _has_fresh_statistics(normalizer: Any, model: Any) -> bool:
    """Statistics that were kept up during training have counted about as many steps."""
    return bool(normalizer.obs_rms.count < (model.num_timesteps / 2 if normalizer.training else 1))


def _plain_views(seen: Any) -> list[View] | None:
    """None unless each observation, with its whole history, is what some game would show."""
    if seen is None:
        return None
    try:
        rows = observation_array(np.asarray(seen)[:_ROWS_CHECKED], 2)
        views = [View(row) for row in rows]
        games = [sample_game(row, np.random.default_rng(0)) for row in rows]
    except InputError:
        return None
    fields = observation_fields(rows)
    laid = fields["laid_at"].any(axis=1).sum(axis=1)
    has_history = (laid == fields["lays"] @ 4 ** np.arange(fields["lays"].shape[1])).all()
    agree = all(
        np.array_equal(game.observe()[0], row) for game, row in zip(games, rows, strict=True)
    )
    return views if has_history and agree and fields["values"].any() else None
