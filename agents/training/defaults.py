"""Defaults that depend on other settings, or on the release that wrote a run."""

from typing import Any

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
