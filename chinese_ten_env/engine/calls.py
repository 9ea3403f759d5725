"""The kernels that Python calls: for the chosen rows of an array of games, or for one game."""

import numpy as np

from .bytes import finish_streaming, on_stack, stream
from .dealing import deal_out, start_episode
from .episodes import finish_deal, forfeit, step
from .intrinsics import lowest
from .jit import atomic_kernel, kernel, noalias_kernel
from .layout import OBSERVATION_SIZE
from .observing import blank_observation, observe
from .state import NO_CARD, NOBODY, Array, Setup, State
from .turns import act, deal_is_over, lay, legal_cards, seat_after, take, taken_by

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
    """`streamed` observations go past the cache, and `out` must then start on 16 bytes."""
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
    """Observe for the given seats, where NOBODY stands for the mover."""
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
def recover_actions(
    games: Array, copies: Array, setups: Array, actions: Array, counts: Array
) -> None:
    """Play each copy again from its deal, choosing what the finished game shows was chosen."""
    for row in range(len(games)):
        finished, game = games[row], copies[row]
        deal_out(game, setups[0])
        while game.lays < finished.lays or game.pending != finished.pending:
            if game.pending != NO_CARD:
                card = lowest(taken_by(finished, game.pending))
            else:
                card = 0
                while finished.laid_at[card] != game.lays + 1:
                    card += 1
            actions[row, counts[row]] = card
            counts[row] += 1
            act(game, setups[0], card)


@kernel
def lay_one(games: Array, setups: Array, card: int) -> None:
    """One legal play, flip or pick and no more, for games whose flips are chance events."""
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
