"""Determinization: filling in the cards that an observer can't see.

Each unseen card has a weight for each other hand, and 1 for the stock. A way to share out the
cards is drawn in proportion to the product of its weights, exactly and without rejection. With
weights of 0 and 1 that is uniform over the games that fit the observation.
"""

from typing import Any

import numpy as np

from .intrinsics import count, lowest
from .jit import allocating_kernel, inline_kernel, kernel
from .matching import capturing_cards
from .observing import pending_cards, unseen_cards
from .rng import draw, draw_below, draw_fraction
from .state import NO_CARD, SEATS, Array, Setup, State
from .turns import cards_in_hand, seat_after, taken_by


@inline_kernel
def seat_of_lay(game: State, setup: Setup, lay: int) -> int:
    """The seat that made a lay."""
    return (game.leader + ((lay - 1) >> 1)) % setup.players


@kernel
def rewind(game: State, cards: Array, tables: Array) -> int:
    """Write each lay's card and the table before it. Returns the first lay that is known."""
    for lay in range(64):
        cards[lay] = NO_CARD
    for card in range(52):
        cards[game.laid_at[card]] = card
    table = game.table | pending_cards(game)
    lay = game.lays + 0
    while lay > 0 and cards[lay] != NO_CARD:
        table = table & ~(1 << cards[lay]) | taken_by(game, cards[lay])
        tables[lay] = table
        lay -= 1
    return lay + 1


@allocating_kernel
def possible_holdings(game: State, setup: Setup) -> Array:
    """Weights[seat, card]: 0 where `must_capture` shows that a seat can't hold a card, else 1."""
    weights = np.empty((SEATS, 52))
    for seat in range(SEATS):
        for card in range(52):
            weights[seat, card] = 1.0
    if setup.must_capture:
        cards, tables = np.empty(64, np.int64), np.empty(64, np.int64)
        for lay in range(rewind(game, cards, tables) | 1, game.lays + 1, 2):
            capturing = capturing_cards(tables[lay])
            if not capturing >> cards[lay] & 1:
                for card in range(52):
                    weights[seat_of_lay(game, setup, lay), card] *= not capturing >> card & 1
    return weights


@inline_kernel
def _hand_size_at(game: State, setup: Setup, seat: int, place: int) -> int:
    """The size of the hand `place` seats on; 0 where nobody sits."""
    if place >= setup.players:
        return 0
    return cards_in_hand(game, setup, seat_after(setup, seat, place))


@allocating_kernel
def count_ways(game: State, setup: Setup, seat: int, weights: Array) -> Array:
    """Ways[n, a, b, c]: the weight of all ways to give the n highest unseen cards to the stock
    and to the next three hands, which get a, b and c of them."""
    unseen = unseen_cards(game, setup, seat)
    sizes = (
        _hand_size_at(game, setup, seat, 1),
        _hand_size_at(game, setup, seat, 2),
        _hand_size_at(game, setup, seat, 3),
    )
    ways = np.empty((count(unseen) + 1, sizes[0] + 1, sizes[1] + 1, sizes[2] + 1))
    card = 52
    for n in range(len(ways)):
        if n:
            card -= 1
            while not unseen >> card & 1:
                card -= 1
        for a in range(sizes[0] + 1):
            for b in range(sizes[1] + 1):
                for c in range(sizes[2] + 1):
                    if n:
                        shares = _shares(setup, seat, weights, ways, card, n, a, b, c)
                        ways[n, a, b, c] = shares[0] + shares[1] + shares[2] + shares[3]
                    else:
                        ways[n, a, b, c] = a + b + c == 0
    return ways


@inline_kernel
def _shares(
    setup: Setup, seat: int, weights: Array, ways: Array, card: int, n: int, a: int, b: int, c: int
) -> tuple[float, float, float, float]:
    """The parts of ways[n, a, b, c] in which `card` goes to each hand, and to the stock."""
    return (
        weights[seat_after(setup, seat, 1), card] * ways[n - 1, a - 1, b, c] if a else 0.0,
        weights[seat_after(setup, seat, 2), card] * ways[n - 1, a, b - 1, c] if b else 0.0,
        weights[seat_after(setup, seat, 3), card] * ways[n - 1, a, b, c - 1] if c else 0.0,
        ways[n - 1, a, b, c],
    )


@inline_kernel
def any_way(ways: Array) -> bool:
    """Whether any game fits the observation."""
    return bool(ways[-1, -1, -1, -1] > 0)


@kernel
def fill_hidden(
    game: State, setup: Setup, seat: int, weights: Array, ways: Array, key: Any
) -> None:
    """Deal the unseen cards to the other hands and the stock. Needs `any_way(ways)`."""
    unseen = unseen_cards(game, setup, seat)
    for place in range(1, setup.players):
        game.hands[seat_after(setup, seat, place)] = 0
    a, b, c = ways.shape[1] - 1, ways.shape[2] - 1, ways.shape[3] - 1
    stock = 0
    for n in range(len(ways) - 1, 0, -1):
        card = lowest(unseen)
        unseen &= unseen - 1
        first, second, third, rest = _shares(setup, seat, weights, ways, card, n, a, b, c)
        point = draw_fraction(key, card) * (first + second + third + rest)
        if point < first:
            place, a = 1, a - 1
        elif point < first + second:
            place, b = 2, b - 1
        elif point < first + second + third:
            place, c = 3, c - 1
        else:
            stock |= 1 << card
            continue
        game.hands[seat_after(setup, seat, place)] |= 1 << card
    shuffle_stock(game, stock, draw(key, 52))


@inline_kernel
def shuffle_stock(game: State, stock: int, key: Any) -> None:
    """Put the cards of `stock` on top of the stock, in random order."""
    top = game.lays >> 1
    for placed in range(count(stock)):
        position = top + draw_below(key, placed, placed + 1)
        game.deck[top + placed] = game.deck[position]
        game.deck[position] = lowest(stock)
        stock &= stock - 1


@allocating_kernel
def sample_rows(games: Array, setups: Array, seat: int, keys: Array) -> bool:
    """Complete each of `games`, all read from one observation. False if no game fits."""
    setup = setups[0]
    weights = possible_holdings(games[0], setup)
    ways = count_ways(games[0], setup, seat, weights)
    if not any_way(ways):
        return False
    for row in range(len(games)):
        fill_hidden(games[row], setup, seat, weights, ways, keys[row])
    return True
