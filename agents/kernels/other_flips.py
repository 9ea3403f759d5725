"""The critic's first layer under other flips than the real ones."""

from typing import Any

import numpy as np

from chinese_ten_env.engine.intrinsics import lowest
from chinese_ten_env.engine.jit import inline_kernel, noalias_kernel
from chinese_ten_env.engine.matching import partner
from chinese_ten_env.engine.state import Array

from .critic import CRITIC_WIDTH
from .hidden import FLIP_MARK, flip_column
from .tenths import ONE


@noalias_kernel
def sum_samples(
    weights: Array, deck: Any, bare: Array, flips: Array, out: Array, spare: Array
) -> None:
    """Out[sample]: the sum of the critic's units over the ranks, from inputs that lack flips."""
    players, half = flips.shape[1], len(weights) // 2
    for unit in range(CRITIC_WIDTH):
        spare[CRITIC_WIDTH + unit] = 0
    for rank in range(len(bare)):
        for unit in range(CRITIC_WIDTH):
            spare[CRITIC_WIDTH + unit] += deck.copies[0, rank] * _rectified(bare[rank, unit])
    for sample in range(len(flips)):
        changed = 0
        for ahead in range(players):
            changed |= 1 << (flips[sample, ahead] >> 2) | 1 << partner(flips[sample, ahead] >> 2)
        for unit in range(CRITIC_WIDTH):
            out[sample, unit] = spare[CRITIC_WIDTH + unit]
        while changed:
            rank = lowest(changed)
            changed &= changed - 1
            before = bare[np.uint64(deck.alike[rank & 15])]
            for unit in range(CRITIC_WIDTH):
                spare[unit] = before[unit]
            for side in range(2):
                for ahead in range(players):
                    card = flips[sample, ahead] & 63
                    if card >> 2 == (partner(rank) if side else rank):
                        column = np.uint64(side * half + flip_column(players, ahead))
                        marks, values = weights[column], weights[column + np.uint64(1)]
                        value = min(2 * deck.values[card], np.float32(127 / ONE))
                        for unit in range(CRITIC_WIDTH):
                            spare[unit] += (
                                np.float32(FLIP_MARK / ONE) * marks[unit]
                                + np.float32(value) * values[unit]
                            )
            for unit in range(CRITIC_WIDTH):
                out[sample, unit] += _rectified(spare[unit]) - _rectified(before[unit])


@inline_kernel
def _rectified(number: float) -> Any:
    return number if number > 0 else np.float32(0)
