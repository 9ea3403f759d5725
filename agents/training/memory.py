"""Refusing a config whose settings, each of them allowed, don't fit in memory together."""

from chinese_ten_env.core.cards import RANKS
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.machine import free_memory
from chinese_ten_env.core.observations import OBSERVATION_SIZE
from chinese_ten_env.core.rules import CompleteRules

from .config import Config

_FLOAT = 4
_BYTES_PER_DECISION = 2500  # Its inputs, twice while they are joined.
_COPIES_OF_WEIGHTS = 6  # The gradient, the optimizer's state, and a checkpoint as it is written.


def require_memory(config: Config, rules: CompleteRules) -> None:
    """By a low estimate, which takes `batch_size` at its word. A user's network is not counted."""
    settings, width, depth = config.learner, config.network.width, config.network.depth
    decisions = max(settings["games"], 16 * config.match) * (rules.stock_size - rules.players)
    batch = settings.get("batch_size", 0)
    units = weights = 0
    if config.network.kind == "ranks":
        units, weights = len(RANKS) * width * (depth + 1), 2 * depth * width**2
    elif config.network.kind == "mlp":
        units, weights = 2 * width * depth, 2 * width * (OBSERVATION_SIZE + depth * width)
    copies = _COPIES_OF_WEIGHTS + bool(config.opponents.pool) * 3 * config.opponents.pool_size
    parts = {
        "batch_size, network.width or network.depth": _FLOAT
        * units
        * max(batch, 2 * min(batch, decisions)),
        "opponents.pool_size or network.width": _FLOAT * weights * copies,
        "games or match": _BYTES_PER_DECISION * decisions,
    }
    if (needed := sum(parts.values())) > (free := free_memory()):
        raise InputError(
            f"This config needs over {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is "
            f"free. Lower {max(parts, key=parts.__getitem__)}."
        )
