"""Writing what one seat knows as an observation."""

from . import layout
from .intrinsics import copy_bytes, on_stack, write_bit_field, write_cards, write_marks
from .jit import inline_kernel, kernel, noalias_kernel
from .layout import OBSERVATION_SIZE
from .matching import capturing_cards
from .state import ALL_CARDS, NO_CARD, NOBODY, SEATS, Array, Setup, State
from .turns import legal_cards, places_from, seat_after, stock_size

# Rounded down to whole 32-byte stores. The planes then overwrite the extra bytes.
_BLANK_FROM = layout.VALUES // 32 * 32


@inline_kernel
def seen_bottom(game: State, setup: Setup, seat: int) -> int:
    """The bottom card as a set, if `seat` has seen it and it is still in the stock."""
    last_seat = setup.bottom_card and seat_after(setup, seat, 1) == game.leader
    if last_seat and game.lays < 2 * stock_size(setup):
        return 1 << game.deck[stock_size(setup) - 1]
    return 0


@inline_kernel
def pending_cards(game: State) -> int:
    return 0 if game.pending == NO_CARD else 1 << game.pending


@inline_kernel
def unseen_cards(game: State, setup: Setup, seat: int) -> int:
    seen = game.hands[seat] | game.table | game.gone | pending_cards(game)
    for other in range(SEATS):
        seen |= game.piles[other]
    return ALL_CARDS & ~seen & ~seen_bottom(game, setup, seat)


@inline_kernel
def _write_number(out: Array, start: int, digits: int, number: int) -> None:
    for digit in range(digits):
        out[start + digit] = number >> 2 * digit & 3


@inline_kernel
def blank_observation(setup: Setup, out: Array) -> None:
    """Write the fields that depend only on the rules, and so are the same for a whole batch."""
    for digit in range(layout.VALUE_DIGITS):
        write_bit_field(out, layout.VALUES + 52 * digit, setup.values, 2 * digit, 3)
    for position in range(layout.PLAYERS, layout.OBSERVATION_SIZE):
        out[position] = 0
    _write_setup(setup, out)


@noalias_kernel
def observe(game: State, setup: Setup, seat: int, blank: Array, out: Array, mask: Array) -> None:
    write_cards(mask, 0, legal_cards(game, setup) if seat == game.mover else 0)
    copy_bytes(blank, out, _BLANK_FROM, OBSERVATION_SIZE)
    _write_planes(game, setup, seat, out)
    out[layout.PLACE + (places_from(setup, game.leader, seat) & 3)] = 1
    if game.mover != NOBODY:
        out[layout.MOVER + (places_from(setup, seat, game.mover) & 3)] = 1
    if game.bonus_taker != NOBODY:
        out[layout.BONUS_TAKER + places_from(setup, seat, game.bonus_taker)] = 1
    _write_number(out, layout.LAYS, layout.LAY_DIGITS, game.lays)
    if game.deals_done:
        _write_standing(game, setup, seat, out)


@inline_kernel
def _write_planes(game: State, setup: Setup, seat: int, out: Array) -> None:
    hand = game.hands[seat]
    write_marks(out, layout.HAND, hand & capturing_cards(game.table), layout.CAN_CAPTURE, hand)
    write_marks(out, layout.TABLE, game.table, layout.FACE_UP, 0)
    write_marks(out, layout.PENDING, pending_cards(game), layout.FACE_UP, 0)
    write_cards(out, layout.UNSEEN, unseen_cards(game, setup, seat))
    bottom = seen_bottom(game, setup, seat)
    if bottom:
        write_cards(out, layout.BOTTOM, bottom)
    else:  # Plain zeros are quicker.
        write_cards(out, layout.BOTTOM, 0)
    for place in range(SEATS):
        if place < setup.players:
            write_cards(
                out, layout.PILES + 52 * place, game.piles[seat_after(setup, seat, place) & 3]
            )
        else:
            write_cards(out, layout.PILES + 52 * place, 0)
    for digit in range(layout.LAY_DIGITS):
        write_bit_field(out, layout.LAID_AT + 52 * digit, game.laid_at, 2 * digit, 3)
    write_bit_field(out, layout.TOOK, game.took, 0, 7)


@inline_kernel
def _write_setup(setup: Setup, out: Array) -> None:
    out[layout.PLAYERS + setup.players - 2] = 1
    _write_number(out, layout.HAND_SIZE, layout.HAND_DIGITS, setup.hand_size)
    _write_number(out, layout.RED_FIVE_BONUS, layout.VALUE_DIGITS, setup.red_five_bonus)
    _write_number(out, layout.DEALS, layout.DEAL_DIGITS, setup.deals)
    out[layout.SWITCHES] = setup.must_capture
    out[layout.SWITCHES + 1] = setup.bottom_card
    out[layout.SWITCHES + 2] = setup.dealer_leads
    out[layout.SWITCHES + 3] = setup.loser_leads
    out[layout.SWITCHES + 4] = setup.redeal
    out[layout.SWITCHES + 5] = setup.auto_capture


@kernel
def _write_standing(game: State, setup: Setup, seat: int, out: Array) -> None:
    _write_number(out, layout.DEALS_DONE, layout.DEAL_DIGITS, game.deals_done)
    best = 0
    for other in range(setup.players):
        best = max(best, game.earlier_points[other])
    for place in range(setup.players):
        other = seat_after(setup, seat, place)
        won_at = layout.DEALS_WON + place * layout.DEAL_DIGITS
        _write_number(out, won_at, layout.DEAL_DIGITS, game.deals_won[other])
        behind_at = layout.BEHIND + place * layout.POINT_DIGITS
        _write_number(out, behind_at, layout.POINT_DIGITS, best - game.earlier_points[other])


@kernel
def write_states(games: Array, setups: Array, rows: Array, out: Array) -> None:
    """Fill zeroed rows with seat 0's observation, the hands and the stock's order."""
    setup, blank = setups[0], on_stack(OBSERVATION_SIZE)
    blank_observation(setup, blank)
    for index in range(len(rows)):
        game, state = games[rows[index]], out[index]
        mask = state[layout.ALL_HANDS :]  # It is overwritten next.
        observe(game, setup, 0, blank, state, mask)
        for seat in range(setup.players):
            write_cards(state, layout.ALL_HANDS + 52 * seat, game.hands[seat])
        flips = game.lays >> 1
        for position in range(flips, stock_size(setup)):
            for digit in range(layout.LAY_DIGITS):
                at = layout.STOCK_DEPTH + 52 * digit + game.deck[position]
                state[at] = (position - flips + 1) >> 2 * digit & 3
