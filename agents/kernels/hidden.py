"""What only training may know: the hidden cards, and how lucky a flip was."""

from chinese_ten_env.engine.dealing import cards_between
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.matching import RANKS, best_worth, partner
from chinese_ten_env.engine.state import NOBODY, Array, Setup, State
from chinese_ten_env.engine.turns import seat_after, stock_size, taken_by

from .tenths import ONE, clipped, write_holding

FLIP_MARK = 2 * ONE


@inline_kernel
def hidden_size(players: int) -> int:
    return 2 * (4 * (players - 1) + 2 * players)


@inline_kernel
def flip_column(players: int, ahead: int) -> int:
    """Where the rank flipped `ahead` turns from now has FLIP_MARK. Its value is one column on."""
    return 4 * (players - 1) + 2 * ahead


@kernel
def write_hidden(game: State, setup: Setup, values: Array, out: Array) -> None:
    """Fill out[rank, column]: the other hands and the next round of flips, then the partner's."""
    size = hidden_size(setup.players) // 2
    for rank in range(RANKS):
        for column in range(size):
            out[rank, column] = 0
    for place in range(1, setup.players):
        write_holding(
            values, game.hands[seat_after(setup, game.mover, place)], out, 4 * (place - 1)
        )
    turn = game.lays >> 1
    for ahead in range(min(setup.players, stock_size(setup) - turn)):
        card, column = game.deck[turn + ahead], flip_column(setup.players, ahead)
        out[card >> 2, column] = FLIP_MARK
        out[card >> 2, column + 1] = clipped(2 * values[card])
    for rank in range(RANKS):
        for column in range(size):
            out[rank, size + column] = out[partner(rank), column]


@inline_kernel
def hands_size(players: int) -> int:
    return 2 * (4 * players + 1)


@kernel
def write_hands(game: State, setup: Setup, values: Array, out: Array) -> None:
    """Fill out[rank, column]: the stock, unordered, and the other hands, then the partner's."""
    size = hands_size(setup.players) // 2
    for rank in range(RANKS):
        for column in range(size):
            out[rank, column] = 0
    write_holding(values, possible_flips(game, setup), out, 0)
    for place in range(1, setup.players):
        write_holding(values, game.hands[seat_after(setup, game.mover, place)], out, 4 * place)
    if setup.bottom_card:
        bottom = game.deck[stock_size(setup) - 1]
        out[bottom >> 2, size - 1] = clipped(ONE + values[bottom])
    for rank in range(RANKS):
        for column in range(size):
            out[rank, size + column] = out[partner(rank), column]


@inline_kernel
def possible_flips(game: State, setup: Setup) -> int:
    """The cards that may be flipped next. A bottom card that someone has seen comes last."""
    top = game.lays >> 1
    return cards_between(game, top, max(stock_size(setup) - setup.bottom_card, top + 1))


@kernel
def last_flips_luck(game: State, setup: Setup) -> float:
    """How much more the flip just made took than the mean card of the stock would have."""
    turn = (game.lays >> 1) - 1
    flipped = game.deck[turn]
    table = game.table & ~(1 << flipped) | taken_by(game, flipped)
    # A bottom card that someone has seen is known to come last.
    possible, end = 0, max(stock_size(setup) - setup.bottom_card, turn + 1)
    for position in range(turn, end):
        possible += max(best_worth(setup, game.deck[position], table), 0)
    return max(best_worth(setup, flipped, table), 0) - possible / (end - turn)


@kernel
def write_flip_luck(games: Array, setups: Array, rows: Array, luck: Array) -> None:
    """After a turn with automatic picks. A deal's last flip is certain, and has no luck."""
    for index in range(len(rows)):
        game = games[rows[index]]
        is_in_a_deal = game.mover != NOBODY and game.lays > 0
        luck[index] = last_flips_luck(game, setups[0]) if is_in_a_deal else 0.0
