"""Laying flags and arguments over a config's settings, each with its paths made absolute."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env import InputError, Rules
from chinese_ten_env.core.errors import brief
from chinese_ten_env.core.files import MAX_KEY_PARTS, read_toml
from chinese_ten_env.core.rules import PRESETS

from ..players.specs import anchored
from .algorithms import ALGORITHMS
from .config import BUILT_IN_NETWORKS

_SPEC_KEYS = ("algorithm", "start_from", "network.kind", "opponents.agents", "evaluation.against")


def override(settings: dict[str, Any], overrides: Mapping[str, Any]) -> None:
    given = {str(key): value for key, value in overrides.items() if value is not None}
    if given.keys() & {"minutes", "steps"}:
        settings.pop("minutes", None)
        settings.pop("steps", None)
    for key in sorted(given, key=lambda key: key.count(".")):  # A part goes over its whole.
        _apply(settings, anchor_paths(_nested(key, given[key]), Path()))


def plain(value: Any) -> Any:
    """A copy in which NumPy's scalars and arrays are Python's."""
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist()) if isinstance(value, np.ndarray) else value.item()
    if isinstance(value, Mapping):
        return {plain(key): plain(each) for key, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


def _nested(key: str, value: Any) -> dict[str, Any]:
    value = os.fspath(value) if isinstance(value, os.PathLike) else plain(value)
    if key.count(".") >= MAX_KEY_PARTS:
        raise InputError(f"There is no setting {brief(key)}. Check its name.")
    for name in reversed(key.split(".")):
        value = {name: value}
    return value


def _apply(settings: dict[str, Any], change: dict[str, Any]) -> None:
    """A house rule goes on top of the rules in force, however those were given."""
    rules = settings.get("rules")
    if isinstance(change.get("rules"), dict):
        if isinstance(rules, Rules):
            settings["rules"] = rules.to_dict()
        elif isinstance(rules, str) and (rules.lower().endswith(".toml") or os.path.isabs(rules)):
            settings["rules"] = read_toml(rules)
        elif isinstance(rules, str):
            settings["rules"] = {"preset": rules.replace("_", "-")}
    _merge(settings, change)


def _merge(settings: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(settings.get(key), dict):
            _merge(settings[key], value)
        else:
            settings[key] = value


def anchor_paths(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make paths absolute, so that a run can be resumed from anywhere."""
    rules = settings.get("rules")
    if isinstance(rules, str) and rules.lower() not in PRESETS:
        settings["rules"] = _anchored(rules, folder)
    for key in _SPEC_KEYS:
        home, _, name = key.rpartition(".")
        section = settings.get(home) if home else settings
        value = section.get(name) if isinstance(section, dict) else None
        if isinstance(section, dict) and isinstance(value, list | tuple):
            section[name] = [_anchored(spec, folder) for spec in value]
        elif isinstance(section, dict) and isinstance(value, str | os.PathLike):
            spec = _anchored(value, folder)
            section[name] = [spec] if name in ("agents", "against") else spec
    return settings


def _anchored(spec: Any, folder: Path) -> Any:
    is_name = isinstance(spec, str) and spec in (*BUILT_IN_NETWORKS, *ALGORITHMS)
    return spec if is_name else anchored(spec, folder)
