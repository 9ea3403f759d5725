"""Valuing a decision over many orders of the stock, so that the real order's luck drops out.

Let a simple reference policy finish the game from any position. A seat's expected points are
those under the reference alone, plus, for every decision of every player, what the card chosen
gains over the reference's card. The first term is the same in all seatings of a deal, and so
cancels. Each gain is estimated without bias, because no player knows the order of the stock.
"""

from chinese_ten_env.engine.chance import draw, draw_below
from chinese_ten_env.engine.intrinsics import lowest
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.matching import best_match, best_worth
from chinese_ten_env.engine.state import NO_CARD, Array, Setup, State
from chinese_ten_env.engine.turns import act, deal_is_over, legal_cards, stock_size

GAIN_SCALE = 256
"""Gains are whole numbers of this many to a point. The number of orders must divide it."""


@inline_kernel
def reference_card(game: State, setup: Setup) -> int:
    """The capture worth most, or else the cheapest discard."""
    legal = legal_cards(game, setup)
    if game.pending != NO_CARD:
        return best_match(setup, game.pending, legal)
    best, most = NO_CARD, 0
    while legal:
        card = lowest(legal)
        legal &= legal - 1
        gain = best_worth(setup, card, game.table)
        score = gain + 1 if gain >= 0 else 0 - setup.values[card]
        if best == NO_CARD or score > most:
            best, most = card, score
    return best


@kernel
def finish(game: State, setup: Setup, card: int) -> None:
    act(game, setup, card)
    while not deal_is_over(game, setup):
        act(game, setup, reference_card(game, setup))


@inline_kernel
def shuffle_stock(game: State, setup: Setup, key: int) -> None:
    """Reorder the cards still to be flipped. A bottom card that a player has seen stays."""
    top = game.lays >> 1
    for position in range(top + 1, stock_size(setup) - setup.bottom_card):
        other = top + draw_below(key, position, position - top + 1)
        game.deck[position], game.deck[other] = game.deck[other], game.deck[position]


@kernel
def add_gains(
    games: Array,
    setups: Array,
    orders: int,
    pair: Array,
    keys: Array,
    rows: Array,
    cards: Array,
    gains: Array,
) -> None:
    """Add to gains[row, seat] what each legal card gains, on average over `orders` stocks."""
    setup, weight = setups[0], GAIN_SCALE // orders
    for index in range(len(rows)):
        row = rows[index]
        reference = reference_card(games[row], setup)
        if cards[index] == reference:
            continue
        key = draw(keys[row], games[row].lays)
        for order in range(orders):
            pair[0] = games[row]
            shuffle_stock(pair[0], setup, draw(key, order))
            pair[1] = pair[0]
            finish(pair[0], setup, cards[index])
            finish(pair[1], setup, reference)
            for seat in range(setup.players):
                gains[row, seat] += weight * (pair[0].points[seat] - pair[1].points[seat])
