"""Hashing information sets up to suits, to store a policy and to look it up."""

from typing import Any

import numpy as np

from chinese_ten_env.engine.intrinsics import count, lowest, nth_card
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.reading import read_observation
from chinese_ten_env.engine.rng import draw
from chinese_ten_env.engine.state import NOBODY, SEATS, Array, State

from .public_tree import lower_bound, slot_of, with_card


@kernel
def _history_key(game: State, twins: Array) -> Any:
    """A hash of the public history up to suits. It is a sum, so that a hand can be added."""
    key, cards = draw(64, game.lays), game.table
    for seat in range(SEATS):
        cards |= game.piles[seat]
    while cards:
        key += draw(game.laid_at[lowest(cards)] + 1, lowest(twins[lowest(cards)]))
        cards &= cards - 1
    return key


@inline_kernel
def _hand_key(twins: Array, hand: int) -> Any:
    key = np.uint64(0)
    while hand:
        key += draw(0, lowest(twins[lowest(hand)]))
        hand &= hand - 1
    return key


@kernel
def write_keys(games: Array, twins: Array, first: Array, hands: Array, keys: Array) -> None:
    """Each information set's key. Stored policies depend on these numbers."""
    for node in range(len(games)):
        history = _history_key(games[node], twins)
        for index in range(first[node], first[node + 1]):
            keys[index] = history + _hand_key(twins, hands[index])


@kernel
def look_up_rows(
    games: Array,
    setups: Array,
    keys: Array,
    chances: Array,
    twins: Array,
    observations: Array,
    policy: Array,
) -> int:
    """Share each slot's chance among its twins in hand. Returns the first malformed row, or -1."""
    game = games[0]
    for row in range(len(observations)):
        seat = read_observation(observations[row], game, setups[0])
        if seat == NOBODY or count(game.hands[seat]) > chances.shape[1]:
            return row
        hand, as_stored = game.hands[seat], 0
        key = _history_key(game, twins) + _hand_key(twins, hand)
        index = lower_bound(keys, 0, len(keys), key)
        for place in range(count(hand)):
            as_stored = with_card(twins, as_stored, nth_card(hand, place))
        for place in range(count(hand)):
            card = nth_card(hand, place)
            if count(hand) == 1:
                policy[row, card] = 1
            elif index < len(keys) and keys[index] == key:
                chance = chances[index, slot_of(twins, as_stored, card)]
                policy[row, card] = chance / count(hand & twins[card])
    return -1
