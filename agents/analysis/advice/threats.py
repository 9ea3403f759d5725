"""What the other players may hold, by the layouts that the cards were played out on."""

from typing import NamedTuple

import numpy as np

from chinese_ten_env.core.cards import RANKS
from chinese_ten_env.core.observations import Array


class Threats(NamedTuple):
    """For each rank, a share of the layouts."""

    held: tuple[float, ...]
    """In which another player holds it."""
    laid: tuple[float, ...]
    """In which another player holds it, or flips it before the mover's next turn."""


def threats_in(layouts: Array, players: int, stock_size: int) -> Threats:
    seat, lays = int(layouts["mover"][0]), int(layouts["lays"][0])
    hands = np.bitwise_or.reduce(np.delete(layouts["hands"], seat, axis=1), axis=1)
    turn = (lays - int(layouts["pending"][0] >= 0)) // 2
    flips = layouts["deck"][:, turn + 1 : min(turn + players, stock_size), None] // 4
    ranks = np.arange(len(RANKS))
    held = hands[:, None] >> 4 * ranks & 0b1111 != 0
    laid = held | (flips == ranks).any(axis=1)
    return Threats(*(tuple(each.mean(axis=0).tolist()) for each in (held, laid)))
