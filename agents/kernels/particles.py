"""Kernels of the particle filter. A particle guesses the hidden cards: a set for each holder.

The holders are the seats, and the bottom of the stock if another seat has seen that card.
"""

from typing import Any

from chinese_ten_env.engine.intrinsics import count, lowest, nth_card
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.observing import unseen_cards
from chinese_ten_env.engine.rng import draw, draw_below
from chinese_ten_env.engine.sampling import shuffle_stock
from chinese_ten_env.engine.state import SEATS, Array
from chinese_ten_env.engine.turns import stock_size

BOTTOM, IN_STOCK = SEATS, -1


@kernel
def propose_swaps(particles: Array, holders: Array, unseen: int, key: Any) -> None:
    """Swap a card of one holder for any other unseen card. The proposal is symmetric."""
    for index in range(len(particles)):
        sets = particles[index]
        holder = holders[draw_below(key, 3 * index, len(holders))]
        own, others = sets[holder], unseen & ~sets[holder]
        if own and others:
            pair = 1 << nth_card(own, draw_below(key, 3 * index + 1, count(own)))
            pair |= 1 << nth_card(others, draw_below(key, 3 * index + 2, count(others)))
            _swap(sets, pair)


@inline_kernel
def _swap(sets: Array, pair: int) -> None:
    for holder in range(len(sets)):
        if count(sets[holder] & pair) == 1:
            sets[holder] ^= pair


@kernel
def force_card(particles: Array, card: int, holder: int, unseen: int, key: Any) -> None:
    """Give `card` to `holder`, or to the stock, by a random swap where a particle disagrees."""
    for index in range(len(particles)):
        sets, place = particles[index], unseen
        for other in range(len(sets)):
            place &= ~sets[other]
        place = place if holder == IN_STOCK else sets[holder]
        if place and not place >> card & 1:
            _swap(sets, 1 << card | 1 << nth_card(place, draw_below(key, index, count(place))))


@kernel
def write_past(
    games: Array, setups: Array, laid_since: int, particles: Array, rows: Array, out: Array
) -> None:
    """An earlier position, with the hand that its mover had if these particles are right."""
    for index in range(len(rows)):
        out[index] = games[0]
        game, sets = out[index], particles[rows[index]]
        game.hands[game.mover] = sets[game.mover] | laid_since
        if sets[BOTTOM]:
            game.deck[stock_size(setups[0]) - 1] = lowest(sets[BOTTOM])


@kernel
def write_worlds(
    games: Array, setups: Array, particles: Array, start: int, key: Any, worlds: Array
) -> None:
    """The mover's position with each particle in turn, and the stock in a random order."""
    game, setup = games[0], setups[0]
    for index in range(len(worlds)):
        worlds[index] = game
        world, sets = worlds[index], particles[(start + index) % len(particles)]
        stock = unseen_cards(game, setup, game.mover) & ~sets[BOTTOM]
        for seat in range(setup.players):
            if seat != game.mover:
                world.hands[seat] = sets[seat]
                stock &= ~sets[seat]
        if sets[BOTTOM]:
            world.deck[stock_size(setup) - 1] = lowest(sets[BOTTOM])
        world.key = draw(key, 2 * index)
        shuffle_stock(world, stock, draw(key, 2 * index + 1))
