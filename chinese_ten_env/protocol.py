"""What the environments ask of an opponent."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from .engine.chance import draw_below
from .engine.intrinsics import count, read_cards
from .engine.jit import kernel
from .engine.matching import nth_card
from .engine.state import Array


@runtime_checkable
class Agent(Protocol):
    """Anything that picks one card for each row of a batch.

    With `seeds`, a row's choice must depend on that row and its seed alone.
    """

    def act(self, observations: Any, masks: Any, seeds: Any = None) -> NDArray[np.int64]: ...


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
