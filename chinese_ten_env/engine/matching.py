"""Which cards match, and what a capture is worth."""

from .intrinsics import count, lowest, reverse_bits
from .jit import inline_kernel
from .state import NO_CARD, Setup

RANKS = 13
FIVE = 4
TEN = 9
RED_FIVES = 0b0110 << 4 * FIVE

_ONE_OF_EACH_RANK = sum(1 << 4 * rank for rank in range(RANKS))
_BELOW_TEN = _ONE_OF_EACH_RANK & (1 << 4 * TEN) - 1
# A lookup table in one word, four bits for each rank.
_PARTNERS = sum((8 - rank if rank < TEN else rank) << 4 * rank for rank in range(RANKS))


@inline_kernel
def cards_of(rank: int) -> int:
    return 0b1111 << 4 * rank


@inline_kernel
def partner(rank: int) -> int:
    """The rank that matches: ace to nine add up to ten, and the rest match their own."""
    return _PARTNERS >> 4 * rank & 0b1111


@inline_kernel
def matches(card: int, table: int) -> int:
    return table & cards_of(partner(card >> 2))


@inline_kernel
def is_sweep(card: int, matched: int) -> bool:
    return bool((partner(card >> 2) == card >> 2) & (count(matched) == 3))


@inline_kernel
def capturing_cards(table: int) -> int:
    """Every card that has a match on `table`."""
    present = (table | table >> 1 | table >> 2 | table >> 3) & _ONE_OF_EACH_RANK
    # Ace to nine match in reverse order, and the rest match themselves.
    partners = (reverse_bits(present) >> 63 - 4 * (TEN - 1) & _BELOW_TEN) | (present & ~_BELOW_TEN)
    return partners * 0b1111


@inline_kernel
def points_in(setup: Setup, cards: int) -> int:
    points = 0
    while cards:
        points += setup.values[lowest(cards)]
        cards &= cards - 1  # drops the lowest card
    return points


@inline_kernel
def bonus(setup: Setup, captured: int) -> int:
    """What each other player pays for one capture."""
    return setup.red_five_bonus if captured & RED_FIVES == RED_FIVES else 0


@inline_kernel
def worth(setup: Setup, captured: int) -> int:
    """What one capture, the laid card included, adds to its taker's points."""
    return points_in(setup, captured) + bonus(setup, captured) * (setup.players - 1)


@inline_kernel
def best_match(setup: Setup, card: int, matched: int) -> int:
    """The match worth most; the lowest card if several are worth the same."""
    best, most = NO_CARD, -1
    while matched:
        candidate = lowest(matched)
        matched &= matched - 1
        points = worth(setup, 1 << card | 1 << candidate)
        if points > most:
            best, most = candidate, points
    return best


@inline_kernel
def best_worth(setup: Setup, card: int, table: int) -> int:
    """The most that laying `card` can add to a player's points; -1 if it takes nothing."""
    matched = matches(card, table)
    if not matched:
        return -1
    if matched & (matched - 1) and not is_sweep(card, matched):
        matched = 1 << best_match(setup, card, matched)
    return worth(setup, 1 << card | matched)
