"""The records that kernels work on. A set of cards is an int64 in which bit n is card n."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

SEATS = 4
NO_CARD = -1
NOBODY = -1
ALL_CARDS = (1 << 52) - 1

# STATE.took: 0 for nothing, 1 + the suit of the card taken, or:
SWEEP = 5

REWARDS = ("points", "dense", "par", "highest")
POINTS, DENSE, PAR, HIGHEST = range(4)

STATE = np.dtype(
    [
        ("hands", np.int64, (SEATS,)),
        ("table", np.int64),
        ("piles", np.int64, (SEATS,)),
        ("gone", np.int64),  # absent from the deck or, in a typed position, taken by someone
        ("key", np.uint64),  # settles the next deal's shuffle
        ("lays", np.int8),  # cards laid so far: odd ones were played, even ones flipped
        ("pending", np.int8),  # the laid card that awaits a pick
        ("mover", np.int8),  # NOBODY once the episode is over
        ("leader", np.int8),
        ("bonus_taker", np.int8),
        ("forfeiter", np.int8),
        ("deals_done", np.int16),
        ("points", np.int16, (SEATS,)),  # in this deal, bonus included
        ("paid", np.int16, (SEATS,)),  # the part of `points` that dense rewards have covered
        ("deals_won", np.int16, (SEATS,)),
        ("earlier_points", np.int32, (SEATS,)),  # from the match's earlier deals
        ("laid_at", np.int8, (52,)),  # for each card, which lay it was; 0 if none
        ("took", np.int8, (52,)),
        ("deck", np.int8, (52,)),  # as dealt: the stock from its top, each hand, the table
    ],
    align=True,
)

SETUP = np.dtype(
    [
        ("absent", np.int64),  # the cards that a short deck lacks
        ("values", np.uint8, (52,)),
        ("players", np.int32),
        ("hand_size", np.int32),
        ("total", np.int32),
        ("red_five_bonus", np.int32),
        ("deals", np.int32),
        ("reward", np.int32),
        ("must_capture", np.bool_),
        ("bottom_card", np.bool_),
        ("dealer_leads", np.bool_),
        ("loser_leads", np.bool_),
        ("redeal", np.bool_),
        ("auto_capture", np.bool_),
    ],
    align=True,
)

# Records and arrays of them, whose fields a type checker can't see.
State: TypeAlias = Any
Setup: TypeAlias = Any
Array: TypeAlias = NDArray[Any]
