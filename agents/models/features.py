"""What a network is shown of a position: the observation, features by rank, or a sequence."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import (
    observation_array,
    observation_fields,
    refuse_malformed,
)
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.core.view import View
from chinese_ten_env.engine import layout
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.matching import RANKS, partner
from chinese_ten_env.engine.state import SETUP, STATE, SWEEP, Array
from chinese_ten_env.sim.array import GameArray

from ..kernels.features import feature_size, features_of_observations, make_scratch, standing_size
from ..kernels.history import history_size

AUTO_CAPTURE = layout.SWITCHES + 5
_RULES_WITHIN_A_DEAL = (
    slice(layout.VALUES, layout.PLACE),
    slice(layout.HAND_SIZE, layout.SWITCHES + 3),
)
TOKENS = 48
TOKEN_FIELDS = ("card", "seat", "source", "taken", "points")

_PARTNERS = np.array([partner(rank) for rank in range(RANKS)])


def rank_features(
    observations: Any, standing: bool = False, history: bool = False
) -> NDArray[np.int8]:
    """What `RankNetwork` sees of observations[..., :], as int8 tenths[..., 13 ranks, features].

    All the observations must be of one number of players, which sets the number of features.
    `standing` adds those of the match, for a network that was trained on matches, and `history`
    those of a network that reads the history, such as `ppo`.
    """
    rows, shape = observation_rows(observations)
    features = rank_inputs(rows, standing, history)["features"]
    return features.reshape(*shape, *features.shape[1:])


def rank_inputs(rows: Array, standing: bool, history: bool) -> dict[str, Array]:
    """`rank_features`, the cards' values as the network sees them, and the legal cards."""
    players = View(rows[0]).players if len(rows) else 2
    features = np.empty((len(rows), RANKS, count_features(players, standing, history)), np.int8)
    values, masks = (np.empty((len(rows), DECK_SIZE), kind) for kind in (np.uint8, np.int8))
    scratch = np.zeros(1, STATE), np.zeros(1, SETUP), make_scratch()
    row = features_of_observations(*scratch, players, rows, features, values, masks)
    if row > 0 and (others := View(rows[row]).players) != players:
        raise InputError(
            f"Row 0 has {players} players and row {row} has {others}. Keep them apart."
        )
    refuse_malformed(row)
    return {"features": features, "card_values": values, "masks": masks.view(np.bool_)}


def count_features(players: int, standing: bool, history: bool) -> int:
    further = bool(standing) * standing_size(players) + bool(history) * history_size(players)
    return feature_size(players) + further


def observation_rows(observations: Any) -> tuple[Array, tuple[int, ...]]:
    """Observations of any leading shape as checked rows, and that shape."""
    if isinstance(observations, Mapping):
        observations = observations.get("observation")
    if hasattr(observations, "detach"):  # A tensor, on any device.
        observations = observations.detach().cpu()
    array = np.asarray(observations)
    rows = array.reshape(-1, array.shape[-1]) if array.ndim and array.shape[-1] else array
    return observation_array(rows, 2), array.shape[:-1]


def dealt_hands(observations: Array) -> Array:
    """The cards that each observer was dealt, as bits."""
    fields = observation_fields(observations)
    lays = np.einsum("rdc,d->rc", fields["laid_at"], 4 ** np.arange(layout.LAY_DIGITS))
    players, place = fields["players"].argmax(axis=1) + 2, fields["place"].argmax(axis=1)
    played = (lays % 2 == 1) & (lays // 2 % players[:, None] == place[:, None])
    return np.asarray((played | (fields["hand"] != 0)) @ (1 << np.arange(DECK_SIZE)))


def awaits_pick(observations: Array) -> Array:
    return np.asarray(observations[:, layout.PENDING : layout.PENDING + DECK_SIZE].any(axis=1))


def opening_position(rules: CompleteRules) -> tuple[Array, Array]:
    """Observations and masks of one row. A `Game` would have more code compiled for it."""
    array = GameArray.dealt(np.zeros(1, np.uint64), make_setup(rules), rules)
    return array.observe(array.all_rows)


def rules_signature(rules: CompleteRules) -> list[Array]:
    """The parts of an observation that state the rules within a deal."""
    opening = opening_position(rules)[0][0]
    return [opening[part] for part in _RULES_WITHIN_A_DEAL]


def other_rules(observations: Array, signature: list[Array]) -> Iterator[CompleteRules]:
    """Each set of rules in the observations, but for the one that bears `signature`."""
    while True:
        parts = zip(_RULES_WITHIN_A_DEAL, signature, strict=True)
        differences = [observations[:, part] != own for part, own in parts]
        if not any(each.any() for each in differences):
            return
        observations = observations[np.hstack(differences).any(axis=1)]
        yield View(observations[0]).rules
        signature = [observations[0, part] for part in _RULES_WITHIN_A_DEAL]


def totals_of(observations: Array) -> Array:
    """The points in each observation's deck."""
    digits = observation_fields(observations)["values"].sum(axis=2, dtype=np.int64)
    return np.asarray(digits @ 4 ** np.arange(layout.VALUE_DIGITS))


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
