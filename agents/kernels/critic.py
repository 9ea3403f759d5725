"""The rank network's critic without torch, for cutting playouts short."""

from typing import NamedTuple

import numpy as np

from chinese_ten_env.engine.jit import float_kernel, kernel
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array, Setup, State

from .dense import aligned_empty, layer, sum_of_ranks
from .features import VALUES
from .hidden import write_hidden
from .network import Layers, Workspace, make_workspace, run_trunk
from .tenths import ONE

CRITIC_WIDTH = 32
RETURNS_PER_DECK = 10
"""Rewards in points are scaled so that the whole deck is worth this."""


class Critic(NamedTuple):
    first: Array  # [the trunk's units and then the hidden features, CRITIC_WIDTH]
    first_bias: Array
    second: Array  # [output, input]
    second_bias: Array
    last: Array
    last_bias: Array

    def of_games(self, network: Layers, setups: Array, games: Array) -> Array:
        """Leads[game, seat] still to come. The other seats share what the mover gains."""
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
    """The mover's expected lead over the mean player from here on, after the network has run."""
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
    leads: Array,
) -> None:
    for row in range(len(games)):
        run_trunk(games[row], setups[0], network, seen)
        leads[row] = _points_to_come(games[row], setups[0], seen, critic, work)
