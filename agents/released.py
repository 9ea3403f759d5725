"""Agents pickled with 97774f5 name modules and classes that have moved since."""

import importlib
import sys
from functools import partial
from types import ModuleType
from typing import Any

_MOVED = {
    "players.weights": ("models.weights", {}),
    "training.own_network": ("models.user_network", {"OwnLogits": "UserLogits"}),
}


def keep_released_paths() -> None:
    for old, (home, renamed) in _MOVED.items():
        alias = sys.modules[f"{__package__}.{old}"] = ModuleType(f"{__package__}.{old}")
        vars(alias)["__getattr__"] = partial(_moved, home, renamed)


def _moved(home: str, renamed: dict[str, str], name: str) -> Any:
    if name.startswith("__"):  # Tools that look through all modules must not import torch.
        raise AttributeError(name)
    return getattr(importlib.import_module(f".{home}", __package__), renamed.get(name, name))
