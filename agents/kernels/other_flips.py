"""The critic's value under other flips than the real ones, for `ppo.flip_samples`."""

from typing import Any

import numpy as np

from chinese_ten_env.engine.intrinsics import lowest, on_stack
from chinese_ten_env.engine.jit import inline_kernel, kernel, noalias_kernel
from chinese_ten_env.engine.matching import partner
from chinese_ten_env.engine.rng import draw_below
from chinese_ten_env.engine.state import Array, Setup, State
from chinese_ten_env.engine.turns import stock_size

from .critic import CRITIC_WIDTH
from .hidden import FLIP_MARK, flip_column
from .tenths import ONE

MOST_FLIP_SAMPLES = 32


@kernel
def draw_other_flips(game: State, setup: Setup, out: Array) -> None:
    """Out[sample, turns ahead]: rounds of flips that were as likely as the real one.

    They are successive stretches of one shuffle, and so cover the stock evenly.
    """
    stock, top = on_stack(64), game.lays >> 1
    size = stock_size(setup) - setup.bottom_card - top
    for placed in range(size):
        position = draw_below(game.key, 64 * (top + 1) + placed, placed + 1)
        stock[placed] = stock[position]
        stock[position] = game.deck[top + placed]
    position = 0
    for sample in range(len(out)):
        for ahead in range(setup.players):
            out[sample, ahead] = stock[position]
            position = position + 1 if position + 1 < size else 0


@noalias_kernel
def sum_ranks_with_flips(
    weights: Array, scratch: Any, values: Array, bare: Array, flips: Array, out: Array, spare: Array
) -> None:
    """Out[sample]: the sum over the ranks of the critic's first layer, had `flips` come.

    `bare` is that layer before its ReLU and without any flips. A flip changes only its own rank
    and the matching one, so only those are computed again.
    """
    players, half = flips.shape[1], len(weights) // 2
    for unit in range(CRITIC_WIDTH):
        spare[CRITIC_WIDTH + unit] = 0
    for rank in range(len(bare)):
        for unit in range(CRITIC_WIDTH):
            spare[CRITIC_WIDTH + unit] += scratch.copies[0, rank] * _relu(bare[rank, unit])
    for sample in range(len(flips)):
        changed = 0
        for ahead in range(players):
            changed |= 1 << (flips[sample, ahead] >> 2) | 1 << partner(flips[sample, ahead] >> 2)
        for unit in range(CRITIC_WIDTH):
            out[sample, unit] = spare[CRITIC_WIDTH + unit]
        while changed:
            rank = lowest(changed)
            changed &= changed - 1
            before = bare[np.uint64(scratch.stand_ins[rank & 15])]
            for unit in range(CRITIC_WIDTH):
                spare[unit] = before[unit]
            for side in range(2):
                for ahead in range(players):
                    card = flips[sample, ahead] & 63
                    if card >> 2 == (partner(rank) if side else rank):
                        column = np.uint64(side * half + flip_column(players, ahead))
                        of_mark, of_value = weights[column], weights[column + np.uint64(1)]
                        mark = np.float32(FLIP_MARK / ONE)
                        value = np.float32(min(2 * values[card], 127)) * np.float32(1 / ONE)
                        for unit in range(CRITIC_WIDTH):
                            spare[unit] += mark * of_mark[unit] + value * of_value[unit]
            for unit in range(CRITIC_WIDTH):
                out[sample, unit] += _relu(spare[unit]) - _relu(before[unit])


@inline_kernel
def _relu(number: float) -> Any:
    return number if number > 0 else np.float32(0)
