"""The rank network's two critics without torch, for cutting playouts short.

Both estimate the margin that each seat has still to gain. models/rank_network.py trains them.
"""

from typing import Any, NamedTuple

import numpy as np

from chinese_ten_env.engine.intrinsics import lowest, on_stack
from chinese_ten_env.engine.jit import float_kernel, inline_kernel, kernel, noalias_kernel
from chinese_ten_env.engine.matching import RANKS, partner
from chinese_ten_env.engine.rng import draw_below
from chinese_ten_env.engine.state import Array, Setup, State
from chinese_ten_env.engine.turns import seat_after, stock_size

from .dense import aligned_empty, layer, sum_of_ranks
from .features import VALUES, distinct_choices
from .hidden import FLIP_MARK, flip_column, write_hands, write_hidden
from .network import (
    POOLED,
    POOLING,
    Layers,
    Workspace,
    likeliest_card,
    make_workspace,
    run_layers,
    run_trunk,
    write_inputs,
)
from .tenths import ONE

CRITIC_WIDTH = 32
RETURNS_PER_DECK = 10
"""Rewards in points are scaled so that the whole deck is worth this."""

# The heads of the critic of cards, for each rank. LEVEL is its share of the position's value.
# PLAYED and FLIPPED are two heads each: a base, and a slope by the card's value. The last six are
# for a flip of the rank just played and of its partner: a base, a slope by the flipped card's value
# and a slope by the played card's.
LEVEL, PLAYED, FLIPPED = 0, 1, 3
HEADS = 11
HEAD_SCALE = 0.1
"""Makes those heads learn at the rate of the policy's."""
MOST_FLIP_SAMPLES = 32


class Critic(NamedTuple):
    """The head on the policy's trunk that also sees the hidden cards."""

    first: Array  # [the trunk's units and then the hidden features, CRITIC_WIDTH]
    first_bias: Array
    second: Array  # [output, input]
    second_bias: Array
    last: Array
    last_bias: Array

    def of_games(self, network: Layers, setups: Array, games: Array) -> Array:
        """Margins[game, seat] still to come. The other seats share what the mover gains."""
        players, own = setups["players"][0], np.empty(len(games))
        work = _make_workspace(self, len(network.first_bias))
        _value_games(network, make_workspace(network), self, work, setups, games, own)
        is_mover = games["mover"][:, None] == np.arange(players)
        return np.asarray(own[:, None] * np.where(is_mover, 1, -1 / (players - 1)))


class CriticWorkspace(NamedTuple):
    hidden: Array
    inputs: Array
    units: Array
    pooled: Array


def _make_workspace(critic: Critic, width: int) -> CriticWorkspace:
    return CriticWorkspace(
        np.empty((RANKS, len(critic.first) - width), np.int8),
        np.empty((RANKS, len(critic.first)), np.float32),
        aligned_empty(RANKS, CRITIC_WIDTH),
        aligned_empty(CRITIC_WIDTH),
    )


@float_kernel
def _points_to_come(
    game: State, setup: Setup, seen: Workspace, critic: Critic, work: CriticWorkspace
) -> float:
    """The mover's expected margin from here on, after the network has run."""
    write_hidden(game, setup, seen.scratch[VALUES], work.hidden)
    trunk = seen.units[-1]
    width = trunk.shape[1]
    for rank in range(RANKS):
        inputs = work.inputs[rank]
        for unit in range(width):
            inputs[unit] = trunk[rank, unit]
        for column in range(work.hidden.shape[1]):
            inputs[width + column] = work.hidden[rank, column] * np.float32(1 / ONE)
    layer(work.inputs, critic.first, critic.first_bias, work.units)
    sum_of_ranks(work.units, work.pooled)
    value = critic.last_bias[0]
    for unit in range(len(critic.second)):
        total = critic.second_bias[unit]
        for source in range(CRITIC_WIDTH):
            total += critic.second[unit, source] * work.pooled[source]
        value += critic.last[unit] * max(total, np.float32(0))
    return value * setup.total / RETURNS_PER_DECK


@kernel
def _value_games(
    network: Layers,
    seen: Workspace,
    critic: Critic,
    work: CriticWorkspace,
    setups: Array,
    games: Array,
    margins: Array,
) -> None:
    for row in range(len(games)):
        run_trunk(games[row], setups[0], network, seen)
        margins[row] = _points_to_come(games[row], setups[0], seen, critic, work)


class CardCritic(NamedTuple):
    """The critic of cards: a trunk of its own, on the policy's features and on every hand."""

    layers: Layers
    """Their heads are [head x place, width], scaled, and add up to 0 over the places."""

    def of_games(self, network: Layers, setups: Array, games: Array) -> Array:
        """Margins[game, seat] still to come, in points."""
        margins = np.empty((len(games), setups["players"][0]))
        seen, work = make_workspace(network), make_workspace(self.layers, len(network.first))
        _value_games_by_cards(network, seen, self.layers, work, setups, games, margins)
        return margins


@kernel
def _run_card_critic(
    game: State, setup: Setup, seen: Workspace, layers: Layers, work: Workspace
) -> None:
    """After the network has run in `seen`. Leaves the sum of the last units in `work.pooled`."""
    write_inputs(seen.features, work.inputs, 0)
    write_hands(game, setup, seen.scratch[VALUES], work.features)
    write_inputs(work.features, work.inputs, seen.features.shape[1])
    run_layers(layers, work, POOLED)
    sum_of_ranks(work.units[len(layers.own)], work.pooled)


@float_kernel
def _write_margins(
    game: State,
    setup: Setup,
    seen: Workspace,
    layers: Layers,
    work: Workspace,
    card: int,
    out: Array,
) -> None:
    units, players = work.units[len(layers.own), card >> 2], setup.players
    value, pooling = np.float32(seen.scratch[VALUES, card] / ONE), np.float32(POOLING)
    for place in range(players):
        level, base = LEVEL * players + place, PLAYED * players + place
        levels, bases, slopes = (
            layers.heads[level],
            layers.heads[base],
            layers.heads[base + players],
        )
        margin = np.float32(RANKS * POOLING) * layers.heads_bias[level] + layers.heads_bias[base]
        margin += value * layers.heads_bias[base + players]
        for unit in range(len(units)):
            margin += pooling * levels[unit] * work.pooled[unit]
            margin += (bases[unit] + value * slopes[unit]) * units[unit]
        out[seat_after(setup, game.mover, place)] = margin * setup.total / RETURNS_PER_DECK


@kernel
def _value_games_by_cards(
    network: Layers,
    seen: Workspace,
    layers: Layers,
    work: Workspace,
    setups: Array,
    games: Array,
    margins: Array,
) -> None:
    """Values the policy's card. The critic's best card would use hands that no player sees."""
    setup = setups[0]
    for row in range(len(games)):
        run_trunk(games[row], setup, network, seen)
        card = likeliest_card(network, seen, distinct_choices(games[row], setup))
        _run_card_critic(games[row], setup, seen, layers, work)
        _write_margins(games[row], setup, seen, layers, work, card, margins[row])


@kernel
def draw_other_flips(game: State, setup: Setup, out: Array) -> None:
    """Out[sample, turns ahead]: rounds of flips that were as likely as the real one.

    They are successive stretches of one shuffle, and so cover the stock evenly.
    """
    stock, top = on_stack(64), game.lays >> 1
    size = stock_size(setup) - setup.bottom_card - top
    for placed in range(size):
        position = draw_below(game.key, 64 * (top + 1) + placed, placed + 1)
        stock[placed] = stock[position]
        stock[position] = game.deck[top + placed]
    position = 0
    for sample in range(len(out)):
        for ahead in range(setup.players):
            out[sample, ahead] = stock[position]
            position = position + 1 if position + 1 < size else 0


@noalias_kernel
def sum_ranks_with_flips(
    weights: Array, scratch: Any, values: Array, bare: Array, flips: Array, out: Array, spare: Array
) -> None:
    """Out[sample]: the sum over the ranks of the critic's first layer, had `flips` come.

    `bare` is that layer before its ReLU and without any flips. A flip changes only its own rank
    and the matching one, so only those are computed again.
    """
    players, half = flips.shape[1], len(weights) // 2
    for unit in range(CRITIC_WIDTH):
        spare[CRITIC_WIDTH + unit] = 0
    for rank in range(len(bare)):
        for unit in range(CRITIC_WIDTH):
            spare[CRITIC_WIDTH + unit] += scratch.copies[0, rank] * _relu(bare[rank, unit])
    for sample in range(len(flips)):
        changed = 0
        for ahead in range(players):
            changed |= 1 << (flips[sample, ahead] >> 2) | 1 << partner(flips[sample, ahead] >> 2)
        for unit in range(CRITIC_WIDTH):
            out[sample, unit] = spare[CRITIC_WIDTH + unit]
        while changed:
            rank = lowest(changed)
            changed &= changed - 1
            before = bare[np.uint64(scratch.stand_ins[rank & 15])]
            for unit in range(CRITIC_WIDTH):
                spare[unit] = before[unit]
            for side in range(2):
                for ahead in range(players):
                    card = flips[sample, ahead] & 63
                    if card >> 2 == (partner(rank) if side else rank):
                        column = np.uint64(side * half + flip_column(players, ahead))
                        of_mark, of_value = weights[column], weights[column + np.uint64(1)]
                        mark = np.float32(FLIP_MARK / ONE)
                        value = np.float32(min(2 * values[card], 127)) * np.float32(1 / ONE)
                        for unit in range(CRITIC_WIDTH):
                            spare[unit] += mark * of_mark[unit] + value * of_value[unit]
            for unit in range(CRITIC_WIDTH):
                out[sample, unit] += _relu(spare[unit]) - _relu(before[unit])


@inline_kernel
def _relu(number: float) -> Any:
    return number if number > 0 else np.float32(0)
