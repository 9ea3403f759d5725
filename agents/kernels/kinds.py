"""The kinds of player that a seat may be. It is one of them all deal, and its plays tell which."""

import numpy as np

from .scripts import COUNTER, GREEDY

NETWORK = -1
"""In place of a script."""

# A kind plays by the softmax of a weighted sum of three scores: the soft policy's logit, and on a
# deck of 210 the card's `appeal` and its `counter_score`. In playouts a script stands in for it.
_KINDS = (
    # prior odds, the three weights, script
    (0.02, (0, 0, 0), NETWORK),  # With no aim. First, as its odds count the legal cards.
    (1.0, (1.43, 0, 0), NETWORK),
    (0.5, (0.56, 0, 0), NETWORK),
    (0.2, (0, 1.25, 0), GREEDY),
    (0.2, (0, 0, 2.0), COUNTER),
    (0.2, (0, 0, 0.5), COUNTER),
)
KINDS, AIMLESS = len(_KINDS), 0
PRIOR_ODDS, WEIGHTS, SCRIPTS = map(np.array, zip(*_KINDS, strict=True))

SLIP = 0.02
"""The chance that a play is any legal card, so that one odd move rules out no hand."""
