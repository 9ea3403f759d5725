"""Shuffling, dealing, and the opening table."""

from .intrinsics import count, lowest
from .jit import inline_kernel, kernel
from .matching import RANKS, cards_of, partner, points_in
from .rng import draw, draw_below, next_key
from .state import ALL_CARDS, NO_CARD, NOBODY, SEATS, Setup, State
from .turns import deck_size, seat_after, stock_size


@inline_kernel
def cards_between(game: State, start: int, stop: int) -> int:
    cards = 0
    for position in range(start, stop):
        cards |= 1 << game.deck[position]
    return cards


@inline_kernel
def most_of_a_group(rank: int) -> int:
    """The most cards of a rank and its match that `redeal` allows on the opening table."""
    return 2 if partner(rank) == rank else 4


@kernel
def needs_redeal(setup: Setup, table: int) -> bool:
    if setup.redeal:
        for rank in range(RANKS):
            group = count(table & (cards_of(rank) | cards_of(partner(rank))))
            if group > most_of_a_group(rank):
                return True
    return False


@kernel
def shuffle(game: State, setup: Setup) -> None:
    """Shuffle the deck as a function of the game's key, and advance the key."""
    stream = draw(game.key, 0)
    game.key = next_key(game.key)
    while True:
        cards = ALL_CARDS & ~setup.absent
        for placed in range(deck_size(setup)):
            position = draw_below(stream, placed, placed + 1)
            game.deck[placed] = game.deck[position]
            game.deck[position] = lowest(cards)
            cards &= cards - 1
        if not needs_redeal(setup, cards_between(game, 2 * stock_size(setup), deck_size(setup))):
            return
        stream = draw(stream, 52)


@inline_kernel
def dealer(game: State, setup: Setup) -> int:
    return seat_after(setup, game.leader, 0 if setup.dealer_leads else setup.players - 1)


@kernel
def deal_out(game: State, setup: Setup) -> None:
    """Start a deal from `game.deck`, without shuffling."""
    for seat in range(SEATS):
        game.hands[seat] = game.piles[seat] = 0
        game.points[seat] = game.paid[seat] = 0
    for card in range(52):
        game.laid_at[card] = game.took[card] = 0
    game.lays, game.gone = 0, setup.absent
    game.pending = NO_CARD
    game.bonus_taker = NOBODY
    game.mover = game.leader

    position = stock_size(setup)
    for seat in range(setup.players):
        game.hands[seat] = cards_between(game, position, position + setup.hand_size)
        position += setup.hand_size
    game.table = cards_between(game, position, deck_size(setup))

    for rank in range(RANKS):
        four = cards_of(rank)
        if partner(rank) == rank and game.table & four == four:
            game.table &= ~four
            game.piles[dealer(game, setup)] |= four
            game.points[dealer(game, setup)] += points_in(setup, four)


@kernel
def start_episode(game: State, setup: Setup) -> None:
    for seat in range(SEATS):
        game.earlier_points[seat] = game.deals_won[seat] = 0
    game.deals_done = game.leader = 0
    game.forfeiter = NOBODY
    shuffle(game, setup)
    deal_out(game, setup)
