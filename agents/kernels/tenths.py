"""A network's inputs are int8 tenths: ONE stands for 1.0, and so do a card's 10 points."""

from typing import Any

from chinese_ten_env.engine.intrinsics import lowest
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.matching import RED_FIVES
from chinese_ten_env.engine.state import Array, Setup

ONE = 10

_LEAST_TOTAL, _USUAL_TOTAL, _MOST_TOTAL = 160, 240, 320


@inline_kernel
def clipped(number: int) -> int:
    return max(-127, min(number, 127))


@inline_kernel
def rescaled(setup: Setup, points: int) -> int:
    """Points as they would be in a deck of the usual worth, if this one is far from it."""
    if _LEAST_TOTAL <= setup.total <= _MOST_TOTAL:
        return points
    return (2 * _USUAL_TOTAL * points + setup.total) // max(2 * setup.total, 1)


@kernel
def write_values(setup: Setup, history: bool, values: Array) -> None:
    """The cards' values as a network sees them.

    One that reads the history sees them `rescaled`, and a share of the bonus in each red five's.
    """
    for card in range(52):
        values[card] = setup.values[card]
    if history and (setup.red_five_bonus or rescaled(setup, setup.total) != setup.total):
        share = setup.red_five_bonus * setup.players // 8
        for card in range(52):
            values[card] = rescaled(setup, values[card] + share * (RED_FIVES >> card & 1))
    if history:
        for card in range(52):
            values[card] = clipped(values[card])


@inline_kernel
def write_holding(values: Any, cards: int, out: Array, column: int) -> None:
    """Four columns for each rank: count, any, points, the dearest card."""
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        rank, value = card >> 2, clipped(values[card] + 0)
        out[rank, column] += ONE // 2
        out[rank, column + 1] = ONE
        out[rank, column + 2] = clipped(out[rank, column + 2] + value)
        out[rank, column + 3] = max(out[rank, column + 3], value)
