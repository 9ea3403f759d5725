"""The play of one deal: legal cards, plays, flips, picks and sweeps.

Indices are masked, as in `& 3`, so that Numba drops its check for a negative index.
"""

from .intrinsics import count, lowest
from .jit import inline_kernel, noalias_kernel
from .matching import (
    best_match,
    bonus,
    capturing_cards,
    is_sweep,
    matches,
    partner,
    points_in,
)
from .state import NO_CARD, NOBODY, SWEEP, Setup, State


@inline_kernel
def deck_size(setup: Setup) -> int:
    return 52 - count(setup.absent)


@inline_kernel
def stock_size(setup: Setup) -> int:
    """The stock as dealt, which is also the number of turns."""
    return setup.players * setup.hand_size


@inline_kernel
def deal_is_over(game: State, setup: Setup) -> bool:
    return game.lays == 2 * stock_size(setup) and game.pending == NO_CARD


@inline_kernel
def seat_after(setup: Setup, seat: int, places: int) -> int:
    """(seat + places) % players, for places <= players, without the cost of a division."""
    seat += places
    return seat - setup.players if seat >= setup.players else seat


@inline_kernel
def places_from(setup: Setup, seat: int, other: int) -> int:
    """How many seats after `seat` the `other` sits."""
    return seat_after(setup, other, setup.players - seat)


@inline_kernel
def cards_in_hand(game: State, setup: Setup, seat: int) -> int:
    """The size of a hand, which everyone can tell from the turn."""
    plays = (game.lays + 1) // 2
    place = places_from(setup, game.leader, seat)
    return setup.hand_size - (plays + setup.players - 1 - place) // setup.players


@inline_kernel
def taken_by(game: State, card: int) -> int:
    """The table cards that a laid card took."""
    took = game.took[card]
    if took == 0:
        return 0
    if took == SWEEP:
        return matches(card, ~(1 << card))
    return 1 << (4 * partner(card >> 2) + took - 1)


@inline_kernel
def legal_cards(game: State, setup: Setup) -> int:
    hand = game.hands[game.mover & 3]
    if setup.must_capture:
        hand = hand & capturing_cards(game.table) or hand
    # Multiplying by 0 or 1 replaces a branch that the processor would often guess wrong.
    picks = matches(game.pending & 63, game.table)
    return (hand + (picks - hand) * (game.pending != NO_CARD)) * (game.mover != NOBODY)


@inline_kernel
def take(game: State, setup: Setup, card: int, taken: int) -> None:
    """A laid card goes to the mover's pile with the one it takes, or stays if `taken` is empty."""
    # Multiplying by 0 or 1 replaces a branch that the processor would guess wrong half the time.
    hit = int(taken != 0)
    other = lowest(taken | 1 << 51)
    game.took[card] = hit * (1 + (other & 3))
    game.points[game.mover & 3] += hit * (setup.values[card] + setup.values[other])
    game.table |= 1 << card
    _collect(game, setup, hit * (taken | 1 << card))


@inline_kernel
def sweep(game: State, setup: Setup, card: int, taken: int) -> None:
    game.took[card] = SWEEP
    game.points[game.mover] += points_in(setup, taken | 1 << card)
    _collect(game, setup, taken | 1 << card)


@inline_kernel
def _collect(game: State, setup: Setup, captured: int) -> None:
    game.table &= ~captured
    game.piles[game.mover & 3] |= captured
    if bonus(setup, captured):
        pay_bonus(game, setup, game.mover)


@inline_kernel
def pay_bonus(game: State, setup: Setup, taker: int) -> None:
    game.bonus_taker = taker
    for seat in range(setup.players):
        game.points[seat] -= setup.red_five_bonus
        game.points[taker] += setup.red_five_bonus


@inline_kernel
def lay(game: State, setup: Setup, card: int) -> None:
    """Lay a played or flipped card: it stays, takes its match, or waits for a pick."""
    game.lays += 1
    game.laid_at[card] = game.lays
    matched = matches(card, game.table)
    if count(matched) <= 1:
        take(game, setup, card, matched)
    elif is_sweep(card, matched):
        sweep(game, setup, card, matched)
    elif setup.auto_capture:
        take(game, setup, card, 1 << best_match(setup, card, matched))
    else:
        game.pending = card


@noalias_kernel
def act(game: State, setup: Setup, card: int) -> None:
    """Apply a legal action, and all that follows by itself up to the next decision."""
    if game.pending == NO_CARD:
        game.hands[game.mover & 3] &= ~(1 << card)
        lay(game, setup, card)
    else:
        take(game, setup, game.pending, 1 << card)
        game.pending = NO_CARD
    if game.pending == NO_CARD and game.lays & 1:
        lay(game, setup, game.deck[game.lays >> 1 & 63] & 63)
    if game.pending == NO_CARD:
        game.mover = seat_after(setup, game.mover, 1)
