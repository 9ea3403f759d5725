"""The environments' infos: numbers under fixed keys, from the first step to the last."""

import numpy as np

from .engine.jit import kernel
from .engine.state import NOBODY, Array

INFO_KEYS = ("points", "deals_won", "wins_by_points", "wins_by_deals", "forfeited")


def standings(games: Array, setups: Array) -> Array:
    """Standings[game, seat, key], in the order of INFO_KEYS."""
    out = np.empty((len(games), setups["players"].item(), len(INFO_KEYS)), np.int64)
    write_standings(games, out)
    return out


@kernel
def write_standings(games: Array, out: Array) -> None:
    players = out.shape[1]
    for row in range(len(games)):
        game = games[row]
        most_points = most_deals = -(1 << 30)
        for seat in range(players):
            out[row, seat, 0] = game.earlier_points[seat] + game.points[seat]
            out[row, seat, 1] = game.deals_won[seat]
            if seat != game.forfeiter:
                most_points = max(most_points, out[row, seat, 0])
                most_deals = max(most_deals, out[row, seat, 1])
        for seat in range(players):
            finished = game.mover == NOBODY and seat != game.forfeiter
            out[row, seat, 2] = finished and out[row, seat, 0] == most_points
            out[row, seat, 3] = finished and out[row, seat, 1] == most_deals
            out[row, seat, 4] = seat == game.forfeiter
