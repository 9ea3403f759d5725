"""Players, training and evaluation for Chinese Ten. The names in `__all__` are the public ones."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .analysis.advice import advise
    from .analysis.beliefs import infer_hands
    from .analysis.exact.solve import solve
    from .arena.analyse import analyse
    from .arena.exploit import exploit
    from .arena.sweep import sweep
    from .arena.tournament import tournament
    from .evaluation.data_set import record_games
    from .evaluation.duplicate import benchmark, evaluate
    from .players.factory import make_agent
    from .training.run import train
    from .ui.play import play
    from .ui.replay import replay

__all__ = [
    "advise",
    "analyse",
    "benchmark",
    "evaluate",
    "exploit",
    "infer_hands",
    "make_agent",
    "play",
    "record_games",
    "replay",
    "solve",
    "sweep",
    "tournament",
    "train",
]

# Loaded on first use, so that --help is quick and torch is imported only for training.
_HOMES = {
    "advise": ".analysis.advice",
    "analyse": ".arena.analyse",
    "benchmark": ".evaluation.duplicate",
    "evaluate": ".evaluation.duplicate",
    "exploit": ".arena.exploit",
    "infer_hands": ".analysis.beliefs",
    "make_agent": ".players.factory",
    "play": ".ui.play",
    "record_games": ".evaluation.data_set",
    "replay": ".ui.replay",
    "solve": ".analysis.exact.solve",
    "sweep": ".arena.sweep",
    "tournament": ".arena.tournament",
    "train": ".training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
