"""Playouts: a card, and then the rest of the deal by a rollout policy in every seat.

Numba compiles a kernel once for each kind of argument, and drops the branches for None.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from chinese_ten_env.engine.episodes import margin
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.rng import draw
from chinese_ten_env.engine.state import NO_CARD, STATE, Array, Setup, State
from chinese_ten_env.engine.turns import act, deal_is_over, stock_size

from .critic import Critic, CriticWorkspace, make_critic_workspace, points_to_come
from .hidden import last_flips_luck
from .network import (
    Layers,
    Workspace,
    make_workspace,
    network_choice,
    run_trunk,
    sampled_chance,
    sampled_choice,
)
from .scripts import COUNTER, GREEDY, script_choice


class Actor(NamedTuple):
    """The rank network as a rollout policy. Each seat sees only what it would in a game."""

    layers: Layers
    work: Workspace
    temperature: float
    """Above 0 it draws its card, by the game's key."""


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
    if actor.temperature:
        key = draw(game.key, game.lays)
        return sampled_choice(game, setup, actor.layers, actor.work, actor.temperature, key)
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
            game, card = scratch[0], cards[choice]
            if actor is None and script == COUNTER:  # As a constant it compiles to a faster loop.
                margins[choice, index] = playout(game, setups[0], card, COUNTER, None, None)
            else:
                margins[choice, index] = playout(game, setups[0], card, script, actor, cutoff)


@kernel
def _write_chances(
    script: int, actor: Actor | None, setups: Array, games: Array, cards: Array, chances: Array
) -> None:
    for row in range(len(games)):
        game, setup, card = games[row], setups[0], cards[row]
        if actor is not None:  # noqa: SIM102
            if actor.temperature:
                heat = actor.temperature
                chances[row] = sampled_chance(game, setup, actor.layers, actor.work, heat, card)
                continue
        chances[row] = rollout_choice(game, setup, script, actor) == card


@dataclass(frozen=True)
class RolloutPolicy:
    """A script, or the rank network, which may leave all after some `rounds` to its critic."""

    script: int = GREEDY
    layers: Layers | None = None
    critic: Critic | None = None
    rounds: int = 0
    temperature: float = 0.0

    def actor(self) -> Actor | None:
        if self.layers is None:
            return None
        return Actor(self.layers, make_workspace(self.layers), self.temperature)

    def chances(self, setups: Array, games: Array, cards: Array) -> Array:
        """For each game, the chance that its mover plays that card."""
        chances = np.empty(len(games))
        _write_chances(self.script, self.actor(), setups, games, cards, chances)
        return chances

    def margins(self, setups: Array, worlds: Array, cards: Array) -> Array:
        """The mover's margins[card, world]."""
        cutoff = None
        if self.layers is not None and self.critic is not None:
            work = make_critic_workspace(self.critic, len(self.layers.first_bias))
            cutoff = Cutoff(self.critic, work, self.rounds)
        margins, scratch = np.empty((len(cards), len(worlds))), np.empty(1, STATE)
        _play_worlds(self.script, self.actor(), cutoff, setups, scratch, worlds, cards, margins)
        return margins
