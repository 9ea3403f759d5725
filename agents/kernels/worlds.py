"""The complete games, or worlds, that a search plays out: a sample of them, or all."""

from typing import Any

import numpy as np

from chinese_ten_env.engine.intrinsics import count, nth_card
from chinese_ten_env.engine.jit import allocating_kernel, inline_kernel, kernel
from chinese_ten_env.engine.matching import best_worth
from chinese_ten_env.engine.observing import unseen_cards
from chinese_ten_env.engine.rng import draw
from chinese_ten_env.engine.sampling import fill_hidden, rewind, seat_of_lay
from chinese_ten_env.engine.state import SEATS, Array, Setup
from chinese_ten_env.engine.turns import cards_in_hand, seat_after


@inline_kernel
def appeal(setup: Setup, card: int, gain: int) -> float:
    """How much players like a play that gains this, or a discard (gain -1)."""
    return gain - 0.55 * setup.values[card] if gain >= 0 else -0.35 * setup.values[card]


@allocating_kernel
def downweight_passed_cards(games: Array, setups: Array, weights: Array) -> None:
    """Lower weights[seat, card] for cards that would have served a seat better than it played.

    The numbers are fitted, by likelihood, to a mix of networks' and scripts' games.
    """
    game, setup = games[0], setups[0]
    cards, tables = np.empty(64, np.int64), np.empty(64, np.int64)
    regrets = np.zeros((SEATS, 52))
    for lay in range(rewind(game, cards, tables) | 1, game.lays + 1, 2):
        seat, played = seat_of_lay(game, setup, lay), cards[lay]
        chosen = appeal(setup, played, best_worth(setup, played, tables[lay]))
        for card in range(52):
            passed = appeal(setup, card, best_worth(setup, card, tables[lay]))
            regrets[seat, card] = max(regrets[seat, card], passed - chosen)
    for seat in range(setup.players):
        for card in range(52):
            weights[seat, card] *= 0.1 + np.exp(-regrets[seat, card] / 1.5)


@kernel
def sample_worlds(
    games: Array, setups: Array, weights: Array, ways: Array, key: Any, worlds: Array
) -> None:
    for index in range(len(worlds)):
        worlds[index] = games[0]
        fill_hidden(worlds[index], setups[0], games[0].mover, weights, ways, draw(key, index))


@kernel
def list_worlds(games: Array, setups: Array, weights: Array, worlds: Array, chances: Array) -> int:
    """Write every arrangement of the unseen cards, and its weight. Returns how many there are.

    `worlds` must have room for all of them.
    """
    game, setup = games[0], setups[0]
    all_unseen = unseen_cards(game, setup, game.mover)
    orders = 1
    for size in range(2, count(all_unseen) + 1):
        orders *= size
    listed = 0
    for order in range(orders):
        worlds[listed] = game
        world, unseen, digits, chance = worlds[listed], all_unseen, order, 1.0
        for place in range(1, setup.players):
            seat = seat_after(setup, game.mover, place)
            for _ in range(cards_in_hand(game, setup, seat)):
                digits, digit = divmod(digits, count(unseen))
                card = nth_card(unseen, digit)
                unseen &= ~(1 << card)
                # The order within a hand doesn't matter: keep only the rising one.
                chance *= weights[seat, card] * (world.hands[seat] >> card == 0)
                world.hands[seat] |= 1 << card
        position = game.lays >> 1
        while unseen and chance:
            digits, digit = divmod(digits, count(unseen))
            world.deck[position] = nth_card(unseen, digit)
            unseen &= ~(1 << world.deck[position])
            position += 1
        chances[listed] = chance
        listed += chance > 0
    return listed
