"""The kernels that Python calls: on chosen rows of an array of games, on one game, or on masks."""

import numpy as np

from .dealing import deal_out, start_episode
from .episodes import finish_deal, forfeit, step
from .intrinsics import count, finish_streaming, nth_card, on_stack, read_cards, stream
from .jit import atomic_kernel, kernel, noalias_kernel
from .layout import OBSERVATION_SIZE
from .observing import blank_observation, observe
from .rng import draw_below
from .state import NO_CARD, NOBODY, Array, Setup, State
from .turns import deal_is_over, lay, legal_cards, seat_after, take

ILLEGAL = -2


@kernel
def start_rows(games: Array, setups: Array, rows: Array) -> None:
    for row in rows:
        start_episode(games[row], setups[0])


@kernel
def first_illegal(games: Array, setups: Array, rows: Array, actions: Array, lenient: bool) -> int:
    """The first index whose action is no card or, unless `lenient`, not legal; else -1.

    A game that is over ignores its action.
    """
    for index in range(len(rows)):
        game, card = games[np.uint64(rows[index])], actions[index]
        if game.mover == NOBODY:
            continue
        if not 0 <= card < 52:
            return index
        if not lenient and not legal_cards(game, setups[0]) >> card & 1:
            return index
    return -1


@kernel
def step_rows(
    games: Array,
    setups: Array,
    deal_again: bool,
    stop: bool,
    rows: Array,
    actions: Array,
    rewards: Array,
    done: Array,
) -> None:
    """An illegal card forfeits. A game that is over stays so, and is paid nothing."""
    for index in range(len(rows)):
        game = games[rows[index]]
        done[index] = _advance(
            game, setups[0], deal_again, stop, actions[index] & 63, rewards[index]
        )


@noalias_kernel
def _advance(
    game: State, setup: Setup, deal_again: bool, stop: bool, card: int, rewards: Array
) -> bool:
    if game.mover == NOBODY:
        for seat in range(setup.players):
            rewards[seat] = 0
    elif legal_cards(game, setup) >> card & 1:
        step(game, setup, card, stop, rewards)
    else:
        forfeit(game, setup, rewards)
    done = game.mover == NOBODY
    if deal_again and done:
        start_episode(game, setup)
    return bool(done)


@noalias_kernel
def step_and_observe_rows(
    games: Array,
    setups: Array,
    deal_again: bool,
    streamed: bool,
    rows: Array,
    actions: Array,
    out: Array,
    masks: Array,
    rewards: Array,
    done: Array,
) -> None:
    """With `streamed`, observations bypass the cache, and `out` must be aligned to 16 bytes."""
    setup, blank, staged = setups[0], on_stack(OBSERVATION_SIZE), on_stack(OBSERVATION_SIZE)
    blank_observation(setup, blank)
    for index in range(len(rows)):
        game, card = games[np.uint64(rows[index])], actions[index] & 63
        done[index] = _advance(game, setup, deal_again, False, card, rewards[index])
        observation = staged if streamed else out[index]
        observe(game, setup, max(game.mover, 0) & 3, blank, observation, masks[index])
        if streamed:
            stream(staged, out[index])
    finish_streaming()


@kernel
def observe_rows(
    games: Array, setups: Array, rows: Array, seats: Array, out: Array, masks: Array
) -> None:
    """Observe for the given seats. A seat of NOBODY means the mover."""
    blank = on_stack(OBSERVATION_SIZE)
    blank_observation(setups[0], blank)
    for index in range(len(rows)):
        game = games[rows[index]]
        seat = seats[index] if seats[index] != NOBODY else max(game.mover, 0)
        observe(game, setups[0], seat, blank, out[index], masks[index])


@kernel
def deal_one(games: Array, setups: Array) -> None:
    deal_out(games[0], setups[0])


@kernel
def legal_one(games: Array, setups: Array) -> int:
    return legal_cards(games[0], setups[0])


@atomic_kernel
def step_one(games: Array, setups: Array, card: int, stop: bool, rewards: Array) -> int:
    """Returns the next mover, or ILLEGAL with the game unchanged."""
    if not legal_cards(games[0], setups[0]) >> card & 1:
        return ILLEGAL
    step(games[0], setups[0], card, stop, rewards)
    return games[0].mover


@atomic_kernel
def forfeit_one(games: Array, setups: Array, rewards: Array) -> None:
    forfeit(games[0], setups[0], rewards)


@atomic_kernel
def observe_one(games: Array, setups: Array, seat: int, out: Array, mask: Array) -> None:
    blank = on_stack(OBSERVATION_SIZE)
    blank_observation(setups[0], blank)
    observe(games[0], setups[0], seat, blank, out, mask)


@kernel
def lay_one(games: Array, setups: Array, card: int) -> None:
    """Make exactly one legal play, flip or pick, for OpenSpiel, where a flip is a chance node."""
    game, setup = games[0], setups[0]
    if game.pending != NO_CARD:
        take(game, setup, game.pending, 1 << card)
        game.pending = NO_CARD
    else:
        game.hands[game.mover] &= ~(1 << card)
        if game.lays & 1:
            top = position = game.lays >> 1
            while game.deck[position] != card:
                position += 1
            game.deck[position], game.deck[top] = game.deck[top], card
        lay(game, setup, card)
    if deal_is_over(game, setup):
        finish_deal(game, setup, True)
    elif game.pending == NO_CARD and not game.lays & 1:
        game.mover = seat_after(setup, game.mover, 1)


@kernel
def write_standings(games: Array, out: Array) -> None:
    """out[game, seat] = points, deals won, wins by points, wins by deals, forfeited."""
    players = out.shape[1]
    for row in range(len(games)):
        game = games[row]
        most_points = most_deals = -(1 << 30)
        for seat in range(players):
            out[row, seat, 0] = game.earlier_points[seat] + game.points[seat]
            out[row, seat, 1] = game.deals_won[seat]
            if seat != game.forfeiter:
                most_points = max(most_points, out[row, seat, 0])
                most_deals = max(most_deals, out[row, seat, 1])
        for seat in range(players):
            finished = game.mover == NOBODY and seat != game.forfeiter
            out[row, seat, 2] = finished and out[row, seat, 0] == most_points
            out[row, seat, 3] = finished and out[row, seat, 1] == most_deals
            out[row, seat, 4] = seat == game.forfeiter


@atomic_kernel
def step_and_write_standings(
    games: Array, setups: Array, card: int, rewards: Array, out: Array
) -> int:
    """Both in one call, since a call from Python costs ten times what either does."""
    mover = step_one(games, setups, card, False, rewards)
    write_standings(games, out)
    return mover


@kernel
def first_empty_mask(masks: Array) -> int:
    """The first row with no legal card, or -1."""
    for row in range(len(masks)):
        if not read_cards(masks[row], 0):
            return row
    return -1


@kernel
def choose_uniformly(masks: Array, seeds: Array, actions: Array) -> None:
    """A uniform legal card for each row; no card where there is none."""
    for row in range(len(masks)):
        legal = read_cards(masks[row], 0)
        actions[row] = nth_card(legal, draw_below(seeds[row], 0, count(legal)))
