"""The kernels that Python calls: for the chosen rows of an array of games, or for one game."""

from .dealing import deal_out, start_episode
from .episodes import finish_deal, forfeit, step
from .intrinsics import lowest
from .jit import kernel
from .observing import observe
from .state import NO_CARD, NOBODY, Array
from .turns import act, deal_is_over, lay, legal_cards, seat_after, take, taken_by

ILLEGAL = -2


@kernel
def start_rows(games: Array, setups: Array, rows: Array) -> None:
    for row in rows:
        start_episode(games[row], setups[0])


@kernel
def first_illegal(games: Array, setups: Array, rows: Array, actions: Array, lenient: bool) -> int:
    """The first index whose action is no card or, unless `lenient`, not legal; else -1."""
    for index in range(len(rows)):
        card = actions[index]
        if not 0 <= card < 52:
            return index
        if not lenient and not legal_cards(games[rows[index]], setups[0]) >> card & 1:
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
    """Step games that are not over. An illegal card forfeits."""
    setup = setups[0]
    for index in range(len(rows)):
        game = games[rows[index]]
        if legal_cards(game, setup) >> actions[index] & 1:
            step(game, setup, actions[index], stop, rewards[index])
        else:
            forfeit(game, setup, rewards[index])
        done[index] = game.mover == NOBODY
        if deal_again and done[index]:
            start_episode(game, setup)


@kernel
def observe_rows(
    games: Array, setups: Array, rows: Array, seats: Array, out: Array, masks: Array
) -> None:
    """Observe for the given seats, where NOBODY stands for the mover."""
    for index in range(len(rows)):
        game = games[rows[index]]
        seat = seats[index] if seats[index] != NOBODY else max(game.mover, 0)
        observe(game, setups[0], seat, out[index], masks[index])


@kernel
def deal_one(games: Array, setups: Array) -> None:
    deal_out(games[0], setups[0])


@kernel
def legal_one(games: Array, setups: Array) -> int:
    return legal_cards(games[0], setups[0])


@kernel
def step_one(games: Array, setups: Array, card: int, stop: bool, rewards: Array) -> int:
    """Returns the next mover, or ILLEGAL with the game unchanged."""
    if not legal_cards(games[0], setups[0]) >> card & 1:
        return ILLEGAL
    step(games[0], setups[0], card, stop, rewards)
    return games[0].mover


@kernel
def forfeit_one(games: Array, setups: Array, rewards: Array) -> None:
    forfeit(games[0], setups[0], rewards)


@kernel
def observe_one(games: Array, setups: Array, seat: int, out: Array, mask: Array) -> None:
    observe(games[0], setups[0], seat, out, mask)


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
