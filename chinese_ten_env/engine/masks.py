"""Kernels on batches of action masks."""

from .intrinsics import count, nth_card, read_cards
from .jit import kernel
from .rng import draw_below
from .state import Array


@kernel
def first_empty_mask(masks: Array) -> int:
    for row in range(len(masks)):
        if not read_cards(masks[row], 0):
            return row
    return -1


@kernel
def choose_uniformly(masks: Array, seeds: Array, actions: Array) -> None:
    """A uniform legal card for each row; no card where there is none."""
    for row in range(len(masks)):
        legal = read_cards(masks[row], 0)
        actions[row] = nth_card(legal, draw_below(seeds[row], 0, count(legal)))
