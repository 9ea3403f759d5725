"""Our network and its inputs, for your own learners. The names in `__all__` are public."""

import importlib
from typing import TYPE_CHECKING, Any

from ..extras import require_extra
from .features import history_tokens, rank_features

if TYPE_CHECKING:
    from .rank_network import RankNetwork

__all__ = ["RankNetwork", "history_tokens", "rank_features"]


def __getattr__(name: str) -> Any:
    if name != "RankNetwork":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra("train", "RankNetwork")  # Only it needs torch.
    return importlib.import_module(".rank_network", __name__).RankNetwork
