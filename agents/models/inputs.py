"""The three forms in which a network can read a position: as it is, by rank, or as a sequence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.observations import observation_fields
from chinese_ten_env.engine import layout
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.matching import RANKS, partner
from chinese_ten_env.engine.state import SWEEP, Array

from .features import observation_rows, rank_features

TOKENS = 48
TOKEN_FIELDS = ("card", "seat", "source", "taken", "points")

_PARTNERS = np.array([partner(rank) for rank in range(RANKS)])


def history_tokens(observations: Any) -> NDArray[np.int64]:
    """Tokens[..., 48, 5]: a row for each card laid in this deal, in order, and then rows of zeros.

    - card: 1 + its number.
    - seat: who laid it. 1 is the observer, 2 the next seat, and so on.
    - source: 1 if it was played from a hand, 2 if it was flipped.
    - taken: 1 + the number of the card that it took, 53 for a sweep, or 0.
    - points: of all the cards that went to the pile.

    If house rules lay more than 48 cards, these are the latest 48.
    """
    rows, shape = observation_rows(observations)
    fields = observation_fields(rows)
    lays = np.einsum("rdc,d->rc", fields["laid_at"], 4 ** np.arange(layout.LAY_DIGITS))
    values = np.einsum("rdc,d->rc", fields["values"], 4 ** np.arange(layout.VALUE_DIGITS))
    # A typed position's history may begin in the middle of the deal.
    first = np.where(lays > 0, lays, DECK_SIZE).min(axis=1, keepdims=True)
    positions = lays - np.maximum(first, lays.max(axis=1, keepdims=True) - TOKENS + 1)

    row, card = np.nonzero((lays > 0) & (positions >= 0))
    turn, is_flip = np.divmod(lays[row, card] - 1, 2)
    players, place = fields["players"].argmax(axis=1) + 2, fields["place"].argmax(axis=1)
    took = fields["took"][row, card].astype(np.int64)
    taken = np.where(took == SWEEP, DECK_SIZE + 1, (4 * _PARTNERS[card // 4] + took) * (took > 0))
    of_pair = values[row, card] + values[row, (taken - 1) % DECK_SIZE]
    of_rank = values.reshape(-1, RANKS, 4).sum(axis=2)[row, card // 4]
    points = np.where(took == SWEEP, of_rank, of_pair) * (took > 0)

    tokens = np.zeros((len(rows), TOKENS, len(TOKEN_FIELDS)), np.int64)
    seat = (turn - place[row]) % players[row]
    tokens[row, positions[row, card]] = np.c_[card + 1, seat + 1, is_flip + 1, taken, points]
    return tokens.reshape(*shape, *tokens.shape[1:])


OBSERVATIONS, FEATURES, HISTORY = READABLE = "observations", "rank_features", "history_tokens"
SHAPES = (
    f"{OBSERVATIONS} [rows, {OBSERVATION_SIZE}], {FEATURES} [rows, {RANKS}, features] "
    f"and {HISTORY} [rows, {TOKENS}, {len(TOKEN_FIELDS)}]"
)


def input_of_shape(shape: Sequence[Any]) -> str | None:
    """Which of them has this shape, if any."""
    by_shape = {(OBSERVATION_SIZE,): OBSERVATIONS, (TOKENS, len(TOKEN_FIELDS)): HISTORY}
    return FEATURES if list(shape[1:-1]) == [RANKS] else by_shape.get(tuple(shape[1:]))


def input_array(name: str, observations: Array, standing: bool, history: bool) -> Array:
    """As a torch module takes it: tokens as integers, and the others as floats."""
    if name == HISTORY:
        return history_tokens(observations)
    array = rank_features(observations, standing, history) if name == FEATURES else observations
    return array.astype(np.float32)
