"""Stepping an episode: rewards, matches of several deals, and forfeits."""

from .dealing import deal_out, shuffle
from .jit import inline_kernel, kernel
from .state import DENSE, HIGHEST, NOBODY, PAR, POINTS, Array, Setup, State
from .turns import act, deal_is_over, seat_after


@inline_kernel
def step(game: State, setup: Setup, card: int, stop: bool, rewards: Array) -> None:
    """Apply a legal action and write each seat's reward. A match deals on, unless `stop`."""
    act(game, setup, card)
    if setup.reward == DENSE:
        _pay_change(game, setup, rewards)
    else:
        rewards[0] = rewards[1] = 0.0
        if setup.players > 2:
            rewards[2] = rewards[setup.players - 1] = 0.0
    if deal_is_over(game, setup):
        _pay_result(game, setup, rewards)
        finish_deal(game, setup, stop)


@inline_kernel
def _pay_change(game: State, setup: Setup, rewards: Array) -> None:
    change = 0
    for seat in range(setup.players):
        change += game.points[seat] - game.paid[seat]
    for seat in range(setup.players):
        rewards[seat] = game.points[seat] - game.paid[seat] - change / setup.players
        game.paid[seat] = game.points[seat]


@inline_kernel
def margin(game: State, setup: Setup, seat: int) -> float:
    """Points less par in this deal."""
    return game.points[seat] - setup.total / setup.players


@kernel
def _pay_result(game: State, setup: Setup, rewards: Array) -> None:
    highest, sharers = game.points[0], 0
    for seat in range(setup.players):
        if game.points[seat] > highest:
            highest, sharers = game.points[seat], 0
        sharers += game.points[seat] == highest
    for seat in range(setup.players):
        lead = margin(game, setup, seat)
        if setup.reward == POINTS:
            rewards[seat] = lead
        elif setup.reward == PAR:
            rewards[seat] = 1.0 if lead > 0 else -1.0 if lead < 0 else 0.0
        elif setup.reward == HIGHEST:
            rewards[seat] = (game.points[seat] == highest) / sharers - 1 / setup.players


@kernel
def finish_deal(game: State, setup: Setup, stop: bool) -> None:
    game.deals_done += 1
    for seat in range(setup.players):
        game.deals_won[seat] += margin(game, setup, seat) > 0
    if stop or game.deals_done == setup.deals:
        game.mover = NOBODY
        return
    for seat in range(setup.players):
        game.earlier_points[seat] += game.points[seat]
    game.leader = _next_leader(game, setup)
    shuffle(game, setup)
    deal_out(game, setup)


@inline_kernel
def _next_leader(game: State, setup: Setup) -> int:
    if not setup.loser_leads:
        return seat_after(setup, game.leader, 1)
    # Of equal worst scorers, the one who played earlier in the round.
    loser = game.leader
    for place in range(setup.players):
        seat = seat_after(setup, game.leader, place)
        if game.points[seat] < game.points[loser]:
            loser = seat
    return loser


@kernel
def forfeit(game: State, setup: Setup, rewards: Array) -> None:
    """End the episode: the mover gets the worst result of this and every remaining deal."""
    if setup.reward == PAR:
        worst = -1.0
    elif setup.reward == HIGHEST:
        worst = -1 / setup.players
    else:
        worst = -setup.total / setup.players - setup.red_five_bonus
    loss = worst * (setup.deals - game.deals_done)
    mean_paid = 0.0
    for seat in range(setup.players):
        mean_paid += game.paid[seat] / setup.players
    for seat in range(setup.players):
        result = loss if seat == game.mover else -loss / (setup.players - 1)
        rewards[seat] = result - (game.paid[seat] - mean_paid)
    game.forfeiter = game.mover
    game.mover = NOBODY
