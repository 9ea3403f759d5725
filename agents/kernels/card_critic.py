"""The critic of cards without torch. models/card_critic.py has the same sums, for learning."""

from typing import NamedTuple

import numpy as np

from chinese_ten_env.engine.jit import float_kernel, kernel
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array, Setup, State
from chinese_ten_env.engine.turns import seat_after

from .critic import RETURNS_PER_DECK
from .dense import sum_of_ranks
from .features import VALUES, distinct_choices
from .hidden import write_hands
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

# A rank's heads. A card played or flipped has a base, and then a slope by its value. Then come
# three each for a flip of the rank just played and of its match: also a slope by the played card's.
LEVEL, PLAYED, FLIPPED = 0, 1, 3
HEADS = 11
SCALE = 0.1
"""Of the heads, which then learn at the rate of the policy's."""


class CardCritic(NamedTuple):
    """It runs beside the network whose features it takes."""

    layers: Layers
    """Their heads are [head x place, width], scaled, and add up to 0 over the places."""

    def of_games(self, network: Layers, setups: Array, games: Array) -> Array:
        """Leads[game, seat]: what each seat will still gain on the mean player, in points."""
        leads = np.empty((len(games), setups["players"][0]))
        seen, work = make_workspace(network), make_workspace(self.layers, len(network.first))
        _value_games(network, seen, self.layers, work, setups, games, leads)
        return leads


@kernel
def _run(game: State, setup: Setup, seen: Workspace, layers: Layers, work: Workspace) -> None:
    """After the network has run in `seen`. Leaves the sum of the last units in `work.pooled`."""
    write_inputs(seen.features, work.inputs, 0)
    write_hands(game, setup, seen.scratch[VALUES], work.features)
    write_inputs(work.features, work.inputs, seen.features.shape[1])
    run_layers(layers, work, POOLED)
    sum_of_ranks(work.units[len(layers.own)], work.pooled)


@float_kernel
def _write_leads(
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
        lead = np.float32(RANKS * POOLING) * layers.heads_bias[level] + layers.heads_bias[base]
        lead += value * layers.heads_bias[base + players]
        for unit in range(len(units)):
            lead += pooling * levels[unit] * work.pooled[unit]
            lead += (bases[unit] + value * slopes[unit]) * units[unit]
        out[seat_after(setup, game.mover, place)] = lead * setup.total / RETURNS_PER_DECK


@kernel
def _value_games(
    network: Layers,
    seen: Workspace,
    layers: Layers,
    work: Workspace,
    setups: Array,
    games: Array,
    leads: Array,
) -> None:
    """By the card that the network would play: the best one would take sight of the hands."""
    setup = setups[0]
    for row in range(len(games)):
        run_trunk(games[row], setup, network, seen)
        card = likeliest_card(network, seen, distinct_choices(games[row], setup))
        _run(games[row], setup, seen, layers, work)
        _write_leads(games[row], setup, seen, layers, work, card, leads[row])
