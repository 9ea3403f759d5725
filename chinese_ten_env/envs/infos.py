"""The environments' infos: numbers under fixed keys, from the first step to the last."""

from typing import Any

import numpy as np

from ..engine.calls import write_standings
from ..engine.state import Array


def as_info(points: Any, won: Any, by_points: Any, by_deals: Any, forfeited: Any) -> dict[str, Any]:
    return {
        "points": points,
        "deals_won": won,
        "wins_by_points": by_points,
        "wins_by_deals": by_deals,
        "forfeited": forfeited,
    }


def standings(games: Array, setups: Array) -> Array:
    """Standings[game, seat], each the five arguments of `as_info`."""
    out = np.empty((len(games), setups["players"].item(), 5), np.int64)
    write_standings(games, out)
    return out
