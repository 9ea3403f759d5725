"""Pickles and Gymnasium specs from 97774f5 name modules and attributes that have moved since."""

import importlib
import sys
from types import ModuleType
from typing import Any

import numpy as np

from .core.rules import CompleteRules, Rules
from .core.view import View
from .engine.state import SETUP, Array
from .sim.array import GameArray
from .sim.batch import GameBatch
from .sim.game import Game
from .sim.locking import Turns

_MOVED = {
    "core": ("cards", "errors", "rules", "view"),
    "sim": ("batch", "game", "sampling"),
    "envs": ("aec", "solo", "vector"),
}


def keep_released_paths() -> None:
    homes = {name: f"{layer}.{name}" for layer, names in _MOVED.items() for name in names}
    changed: dict[str, dict[str, type]] = {
        "rules": {"Rules": _ReleasedRules},
        "batch": {"GameBatch": _upgrading(GameBatch, _autoreset=True)},
        "tables": {"Tables": _upgrading(GameArray)},
        "game": {"Game": _upgrading(Game)},
        "view": {"View": _upgrading(View)},
    }
    for name, home in (homes | {"tables": "sim.array"}).items():
        alias = sys.modules[f"{__package__}.{name}"] = ModuleType(f"{__package__}.{name}")
        names = vars(importlib.import_module(f".{home}", __package__)) | changed.get(name, {})
        vars(alias).update({key: value for key, value in names.items() if key[:2] != "__"})
        setattr(sys.modules[__package__], name, alias)


class _ReleasedRules(Rules):
    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Rules(**state)))
        object.__setattr__(self, "__class__", Rules if None in state.values() else CompleteRules)


def _upgrading(kind: type, **added: Any) -> type:
    """A class that takes in the attributes of an old pickle, and then is `kind`."""

    def restore(self: Any, state: Any) -> None:
        self.__class__ = kind
        state = state[1] if isinstance(state, tuple) else state  # From __slots__.
        for name, value in (added | state).items():
            setattr(
                self,
                name.replace("tables", "array"),
                _current(value) if name.endswith("setups") else value,
            )
        if kind is GameBatch:
            self._turns = Turns()

    return type(kind.__name__, (kind,), {"__slots__": (), "__setstate__": restore})


def _current(old: Array) -> Array:
    setups = np.zeros(len(old), SETUP)
    for name in old.dtype.names or ():
        setups[name] = old[name]
    return setups
