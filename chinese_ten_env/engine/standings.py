"""Each seat's standing in an episode, as the environments' infos give it."""

from .calls import step_one
from .jit import atomic_kernel, kernel
from .state import NOBODY, Array


@kernel
def write_standings(games: Array, out: Array) -> None:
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
