"""Defaults that depend on other settings, or on the release that wrote a run."""

from typing import Any

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.rules import CompleteRules

from ..models.covered_rules import beyond_cover
from .config import Config, NetworkConfig

_GENTLE_PPO = {
    "batch_size": 1024,
    "learning_rate": 3e-3,
    "muon_rate": 0.01,
    "gae_lambda": 0.6,
    "entropy": 0.04,
}
"""The defaults of 97774f5. Today's are tuned for the default network, from scratch, with Muon."""


def fill_in_ppo(settings: dict[str, Any], config: Config, as_first_released: bool) -> None:
    if config.algorithm != "ppo":
        return
    network, usual = config.network, NetworkConfig()
    is_usual = (network.kind.lower(), network.width, network.depth) == (
        usual.kind,
        usual.width,
        usual.depth,
    )
    is_tuned = is_usual and not config.start_from and config.learner_settings.optimizer == "muon"
    if as_first_released or not is_tuned:
        settings["ppo"] = _GENTLE_PPO | settings.get("ppo", {})
    if as_first_released:
        fill_in_stored(settings)


def fill_in_stored(settings: dict[str, Any]) -> None:
    """A run's own config lists every setting, so one that it lacks came later, and was off."""
    if isinstance(settings.get("ppo"), dict):
        settings["ppo"].setdefault("flip_samples", 0)
    if isinstance(settings.get("network"), dict) and "history" not in settings["network"]:
        start_from_the_first_ppo(settings)


def start_from_the_first_ppo(settings: dict[str, Any]) -> None:
    """For a config that was written when "ppo" was today's "ppo-v1"."""
    if str(settings.get("start_from")).strip().lower() == "ppo":
        settings["start_from"] = "ppo-v1"


def fill_in_qpg(settings: dict[str, Any], config: Config, rules: CompleteRules) -> None:
    """`qpg` has a critic of its own, and plays its own deals."""
    if config.algorithm != "qpg":
        if config.network.critic == "cards":
            raise InputError(
                'The critic "cards" is for the algorithm qpg. Leave network.critic out.'
            )
        return
    needs = {
        "network.kind": (config.network.kind.lower(), "ranks"),
        "network.critic": (settings["network"].setdefault("critic", "cards"), "cards"),
        "match": (config.match, 1),
        "reward": (config.reward, "dense"),
        "remove_flip_luck": (config.remove_flip_luck, True),
        "opponents.pool": (config.opponents.pool, 0),
        "opponents.fixed": (config.opponents.fixed, 0),
    }
    for key, (given, needed) in needs.items():
        if given != needed:
            raise InputError(
                f"qpg learns single deals for points, by self-play with the rank network. "
                f"Leave {key} out, or use the algorithm ppo."
            )
    if config.learner_settings.other_rules and (beyond := beyond_cover(rules)):
        raise InputError(
            f"These rules have {beyond}, which a network for all rules does not play. "
            "Leave qpg.other_rules out."
        )
