"""Removing the flips' luck from a result, by valuing each decision over many orders of the stock.

Let a fast reference policy finish the game from any position. A seat's expected points are
those under the reference alone, plus, for every decision of every player, what the card chosen
gains over the reference's card. The first term is the same in all seatings of a deal, and so
cancels. Each gain is estimated without bias, because no player knows the order of the stock.
"""

from functools import partial

import numpy as np

from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.rng import draw, draw_below
from chinese_ten_env.engine.state import STATE, Array, Setup, State
from chinese_ten_env.engine.turns import stock_size
from chinese_ten_env.sim.agents import Watcher
from chinese_ten_env.sim.array import GameArray

from .playouts import Actor, RolloutPolicy, playout, rollout_choice

GAIN_SCALE = 256
"""Gains are integers, in units of 1/256 point. The number of orders must divide it."""


@inline_kernel
def reorder_stock(game: State, setup: Setup, key: int) -> None:
    """Reorder the cards still to be flipped. A bottom card that a player has seen stays."""
    top = game.lays >> 1
    for position in range(top + 1, stock_size(setup) - setup.bottom_card):
        other = top + draw_below(key, position, position - top + 1)
        game.deck[position], game.deck[other] = game.deck[other], game.deck[position]


@kernel
def add_gains(
    script: int,
    actor: Actor | None,
    games: Array,
    setups: Array,
    orders: int,
    pair: Array,
    keys: Array,
    rows: Array,
    cards: Array,
    gains: Array,
) -> None:
    """Add to gains[row, seat] what `cards` gain over the reference's, as a mean over `orders`."""
    setup, weight = setups[0], GAIN_SCALE // orders
    for index in range(len(rows)):
        row = rows[index]
        reference = rollout_choice(games[row], setup, script, actor)
        if cards[index] == reference:
            continue
        key = draw(keys[row], games[row].lays)
        for order in range(orders):
            pair[0] = games[row]
            reorder_stock(pair[0], setup, draw(key, order))
            pair[1] = pair[0]
            playout(pair[0], setup, cards[index], script, actor)
            playout(pair[1], setup, reference, script, actor)
            for seat in range(setup.players):
                gains[row, seat] += weight * (pair[0].points[seat] - pair[1].points[seat])


def gain_watcher(
    array: GameArray, reference: RolloutPolicy, orders: int, keys: Array, gains: Array
) -> Watcher:
    shared = array.games, array.setups, orders, np.zeros(2, STATE), keys
    return partial(add_gains, reference.script, reference.actor(), *shared, gains=gains)
