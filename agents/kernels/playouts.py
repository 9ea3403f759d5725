"""Playouts: a card, and then the rest of the deal by a rollout policy in every seat.

Numba compiles a kernel once for each kind of argument, and drops the branches for None.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from chinese_ten_env.engine.episodes import margin
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.state import NO_CARD, STATE, Array, Setup, State
from chinese_ten_env.engine.turns import act, deal_is_over, stock_size

from .critic import Critic, CriticWorkspace, make_critic_workspace, points_to_come
from .hidden import last_flips_luck
from .network import Layers, Workspace, make_workspace, network_choice, run_trunk
from .scripts import GREEDY, script_choice


class Actor(NamedTuple):
    """The rank network as a rollout policy. Each seat sees only what it would in a game."""

    layers: Layers
    work: Workspace


class Cutoff(NamedTuple):
    """After `rounds` rounds the critic values the rest of the deal."""

    critic: Critic
    work: CriticWorkspace
    rounds: int


@inline_kernel
def rollout_choice(game: State, setup: Setup, script: int, actor: Actor | None) -> int:
    if actor is None:
        return script_choice(game, setup, script)
    if game.pending != NO_CARD:
        return script_choice(game, setup, GREEDY)
    return network_choice(game, setup, actor.layers, actor.work)


@inline_kernel
def playout(
    game: State, setup: Setup, card: int, script: int, actor: Any, cutoff: Cutoff | None
) -> float:
    """Play on in `game` after `card`, by `actor` or else `script`. Returns the mover's margin.

    With a `cutoff` picks must be automatic, and each flip's luck, whose mean is 0, is removed.
    """
    seat, lays, lead = game.mover, game.lays, 0.0
    horizon = 2 * stock_size(setup)
    if cutoff is not None:
        turn = (lays - (game.pending != NO_CARD)) // 2 + cutoff.rounds * setup.players
        if turn < stock_size(setup) - setup.players:  # The critic skips the last round.
            horizon = 2 * turn
    while True:
        mover = game.mover
        act(game, setup, card)
        if cutoff is not None:  # noqa: SIM102
            if game.lays > lays:  # After a flipped card's pick, nothing new is flipped.
                lead -= ((mover == seat) - 1 / setup.players) * last_flips_luck(game, setup)
        if game.lays >= horizon and game.pending == NO_CARD:
            break
        card = rollout_choice(game, setup, script, actor)
    if cutoff is None:
        return margin(game, setup, seat)
    if not deal_is_over(game, setup):
        run_trunk(game, setup, actor.layers, actor.work)
        lead += points_to_come(game, setup, actor.work.units[-1], cutoff.critic, cutoff.work)
    for other in range(setup.players):
        lead += ((other == seat) - 1 / setup.players) * game.points[other]
    return lead


@kernel
def _play_worlds(
    script: int,
    actor: Actor | None,
    cutoff: Cutoff | None,
    setups: Array,
    scratch: Array,
    worlds: Array,
    cards: Array,
    margins: Array,
) -> None:
    for index in range(len(worlds)):
        for choice in range(len(cards)):
            scratch[0] = worlds[index]
            margins[choice, index] = playout(
                scratch[0], setups[0], cards[choice], script, actor, cutoff
            )


@dataclass(frozen=True)
class RolloutPolicy:
    """A script, or the rank network, which may leave all after some `rounds` to its critic."""

    script: int = GREEDY
    layers: Layers | None = None
    critic: Critic | None = None
    rounds: int = 0

    def actor(self) -> Actor | None:
        return None if self.layers is None else Actor(self.layers, make_workspace(self.layers))

    def margins(self, setups: Array, worlds: Array, cards: Array) -> Array:
        """The mover's margins[card, world]."""
        cutoff = None
        if self.layers is not None and self.critic is not None:
            work = make_critic_workspace(self.critic, len(self.layers.first_bias))
            cutoff = Cutoff(self.critic, work, self.rounds)
        margins, scratch = np.empty((len(cards), len(worlds))), np.empty(1, STATE)
        _play_worlds(self.script, self.actor(), cutoff, setups, scratch, worlds, cards, margins)
        return margins
