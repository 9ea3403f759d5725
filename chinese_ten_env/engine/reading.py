"""Reading an observation back into a game whose hidden cards are missing."""

from . import layout
from .intrinsics import count, lowest, read_cards
from .jit import inline_kernel, kernel
from .matching import RANKS, cards_of, matches, partner, points_in
from .observing import pending_cards, seen_bottom, unseen_cards
from .state import NO_CARD, NOBODY, POINTS, SEATS, SWEEP, Array, Setup, State
from .turns import cards_in_hand, deal_is_over, deck_size, pay_bonus, seat_after, stock_size


@inline_kernel
def _read_number(observation: Array, start: int, digits: int, stride: int) -> int:
    number = 0
    for digit in range(digits):
        number |= (observation[start + digit * stride] & 3) << 2 * digit
    return number


@inline_kernel
def _read_one_hot(observation: Array, start: int, size: int) -> int:
    for position in range(size):
        if observation[start + position]:
            return position
    return NOBODY


@kernel
def read_observation(observation: Array, game: State, setup: Setup) -> int:
    """Fill `game` and `setup`. Returns the observer's seat, or NOBODY for a malformed one.

    Seats are numbered so that the lead has moved on one seat a deal.
    """
    _read_setup(observation, setup)
    place = _read_one_hot(observation, layout.PLACE, setup.players)
    if setup.players < 2 or place == NOBODY or not 0 < stock_size(setup) <= 26:
        return NOBODY
    game.deals_done = _read_number(observation, layout.DEALS_DONE, layout.DEAL_DIGITS, 1)
    # A game that stopped at a deal's end still shows that deal, though it counts as done.
    stopped = _read_one_hot(observation, layout.MOVER, setup.players) == NOBODY
    stopped &= not read_cards(observation, layout.PENDING)
    stopped &= _read_number(observation, layout.LAYS, layout.LAY_DIGITS, 1) == 2 * stock_size(setup)
    earlier_deals = max(min(game.deals_done - stopped, setup.deals - 1), 0)
    game.leader = earlier_deals % setup.players
    seat = seat_after(setup, game.leader, place)
    _read_cards(observation, game, setup, seat)
    setup.absent = _absent_cards(game, setup) if game.gone else 0
    if deck_size(setup) - 2 * stock_size(setup) > layout.MAX_TABLE_SIZE:
        return NOBODY
    _read_standing(observation, game, setup, seat, earlier_deals)
    return seat if _is_consistent(observation, game, setup, seat) else NOBODY


@inline_kernel
def _read_setup(observation: Array, setup: Setup) -> None:
    setup.players = 2 + _read_one_hot(observation, layout.PLAYERS, 3)
    setup.hand_size = _read_number(observation, layout.HAND_SIZE, layout.HAND_DIGITS, 1)
    setup.red_five_bonus = _read_number(observation, layout.RED_FIVE_BONUS, layout.VALUE_DIGITS, 1)
    setup.deals = _read_number(observation, layout.DEALS, layout.DEAL_DIGITS, 1)
    setup.must_capture = observation[layout.SWITCHES] != 0
    setup.bottom_card = observation[layout.SWITCHES + 1] != 0
    setup.dealer_leads = observation[layout.SWITCHES + 2] != 0
    setup.loser_leads = observation[layout.SWITCHES + 3] != 0
    setup.redeal = observation[layout.SWITCHES + 4] != 0
    setup.auto_capture = observation[layout.SWITCHES + 5] != 0
    setup.reward = POINTS
    total = 0
    for card in range(52):
        value = _read_number(observation, layout.VALUES + card, layout.VALUE_DIGITS, 52)
        setup.values[card] = value
        total += value
    setup.total = total


@inline_kernel
def _read_cards(observation: Array, game: State, setup: Setup, seat: int) -> None:
    for other in range(SEATS):
        game.hands[other] = game.piles[other] = 0
    for place in range(setup.players):
        pile = read_cards(observation, layout.PILES + 52 * place)
        game.piles[seat_after(setup, seat, place)] = pile
    game.hands[seat] = read_cards(observation, layout.HAND)
    game.table = read_cards(observation, layout.TABLE)
    pending = read_cards(observation, layout.PENDING)
    game.pending = lowest(pending) if pending else NO_CARD
    game.lays = _read_number(observation, layout.LAYS, layout.LAY_DIGITS, 1)
    for card in range(52):
        game.laid_at[card] = _read_number(observation, layout.LAID_AT + card, layout.LAY_DIGITS, 52)
        game.took[card] = min(observation[layout.TOOK + card], SWEEP)
        game.deck[card] = 0
    bottom = read_cards(observation, layout.BOTTOM)
    if bottom:
        game.deck[stock_size(setup) - 1] = lowest(bottom)
    game.gone = 0
    game.gone = unseen_cards(game, setup, seat) & ~read_cards(observation, layout.UNSEEN)


@kernel
def _absent_cards(game: State, setup: Setup) -> int:
    """The cards that a short deck lacks: whole groups of matching ranks, gone and worth 0."""
    absent = 0
    for rank in range(RANKS):
        group = cards_of(rank) | cards_of(partner(rank))
        if game.gone & group == group and not points_in(setup, group):
            absent |= group
    # In a typed position such cards may only have been taken. Then the deck would be too small.
    return absent if 52 - count(absent) >= 2 * stock_size(setup) else 0


@inline_kernel
def _read_standing(
    observation: Array, game: State, setup: Setup, seat: int, earlier_deals: int
) -> None:
    mover = _read_one_hot(observation, layout.MOVER, setup.players)
    game.mover = NOBODY if mover == NOBODY else seat_after(setup, seat, mover)
    game.bonus_taker = game.forfeiter = NOBODY
    for other in range(SEATS):
        game.points[other] = points_in(setup, game.piles[other])
        game.paid[other] = game.deals_won[other] = game.earlier_points[other] = 0
    taker = _read_one_hot(observation, layout.BONUS_TAKER, setup.players)
    if taker != NOBODY:
        pay_bonus(game, setup, seat_after(setup, seat, taker))
    if not game.deals_done:
        return
    # best = (earlier deals * total + sum of `behind`) / players, as each deal gives out the total.
    best_times_players = earlier_deals * setup.total
    for place in range(setup.players):
        other = seat_after(setup, seat, place)
        won_at = layout.DEALS_WON + place * layout.DEAL_DIGITS
        game.deals_won[other] = _read_number(observation, won_at, layout.DEAL_DIGITS, 1)
        behind_at = layout.BEHIND + place * layout.POINT_DIGITS
        behind = _read_number(observation, behind_at, layout.POINT_DIGITS, 1)
        game.earlier_points[other] = -behind
        best_times_players += behind
    for other in range(setup.players):
        game.earlier_points[other] += best_times_players // setup.players


@inline_kernel
def _is_consistent(observation: Array, game: State, setup: Setup, seat: int) -> bool:
    """Whether the game can be played out without running off the end of an array."""
    unseen = unseen_cards(game, setup, seat)
    bottom = seen_bottom(game, setup, seat)
    if game.lays > 2 * stock_size(setup) or bottom != read_cards(observation, layout.BOTTOM):
        return False
    places = count(game.hands[seat]) + count(game.table) + count(pending_cards(game))
    places += count(game.gone) + count(unseen) + count(bottom)
    hidden = stock_size(setup) - (game.lays >> 1) - count(bottom)
    for other in range(setup.players):
        places += count(game.piles[other])
        if other != seat:
            hidden += cards_in_hand(game, setup, other)
    if places != 52 or hidden != count(unseen):
        return False
    if count(game.hands[seat]) != cards_in_hand(game, setup, seat):
        return False
    if game.mover == NOBODY:
        return True
    turn = game.lays >> 1
    if game.pending != NO_CARD:
        if not game.lays or not matches(game.pending, game.table):
            return False
        turn = (game.lays - 1) >> 1
    elif game.lays & 1 or deal_is_over(game, setup):
        return False
    return game.deals_done < setup.deals and game.mover == (game.leader + turn) % setup.players


@kernel
def read_one(observation: Array, games: Array, setups: Array) -> int:
    return read_observation(observation, games[0], setups[0])
