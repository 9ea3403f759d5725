"""Playouts: a card, and then the rest of the deal by a rollout policy.

Numba compiles a kernel once for each kind of argument, and drops the branches for None.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from chinese_ten_env.engine.episodes import margin
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.rng import draw
from chinese_ten_env.engine.state import NO_CARD, SEATS, STATE, Array, Setup, State
from chinese_ten_env.engine.turns import act, deal_is_over

from .card_critic import CardCritic
from .critic import Critic
from .hidden import last_flips_luck
from .kinds import NETWORK
from .likelihood import SoftPolicy
from .network import (
    Layers,
    Workspace,
    make_workspace,
    network_choice,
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
def playout(game: State, setup: Setup, card: int, script: int, actor: Any) -> None:
    """Play `card`, and on to the end of the deal by `actor` or else `script`."""
    act(game, setup, card)
    while not deal_is_over(game, setup):
        act(game, setup, rollout_choice(game, setup, script, actor))


@inline_kernel
def _seated_choice(game: State, setup: Setup, scripts: Array, actor: Any) -> int:
    if scripts[game.mover] == NETWORK:
        return rollout_choice(game, setup, GREEDY, actor)
    return script_choice(game, setup, scripts[game.mover])


@kernel
def _play_to_the_end(
    script: int,
    actor: Actor | None,
    setups: Array,
    scratch: Array,
    worlds: Array,
    scripts: Array,
    cards: Array,
    leads: Array,
) -> None:
    for index in range(len(worlds)):
        for choice in range(len(cards)):
            scratch[0] = worlds[index]
            game, card = scratch[0], cards[choice]
            if actor is not None:
                act(game, setups[0], card)
                while not deal_is_over(game, setups[0]):
                    act(game, setups[0], _seated_choice(game, setups[0], scripts[index], actor))
            elif script == COUNTER:  # As a constant it compiles to a faster loop.
                playout(game, setups[0], card, COUNTER, None)
            else:
                playout(game, setups[0], card, script, None)
            for seat in range(setups[0].players):
                leads[choice, index, seat] = margin(game, setups[0], seat)


@kernel
def _play_to_a_turn(
    actor: Actor, setups: Array, turn: int, games: Array, scripts: Array, cards: Array, luck: Array
) -> None:
    """Picks must be automatic. Adds what each seat's flips took by luck, whose mean is 0."""
    setup = setups[0]
    for row in range(len(games)):
        game, card, lays = games[row], cards[row], games[row].lays
        while True:
            mover = game.mover
            act(game, setup, card)
            if game.lays > lays:  # After a flipped card's pick, nothing new is flipped.
                luck[row, mover] += last_flips_luck(game, setup)
            if game.lays >= 2 * turn:
                break
            card = _seated_choice(game, setup, scripts[row % len(scripts)], actor)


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


class Playouts(NamedTuple):
    leads: Array
    """[card, world, seat]: points less par at the deal's end, or the critic's guess at that."""
    luck: Array | float = 0.0
    """The part of them that is owed to flips."""
    ends: Array | None = None
    """[card, world]: the games where the critic took over."""

    def margins(self, seat: int) -> Array:
        """[card, world], with less noise and the same mean."""
        return np.asarray((self.leads - self.luck)[..., seat])


@dataclass(frozen=True)
class RolloutPolicy:
    """A script, or the rank network, which may leave all after some `rounds` to its critic."""

    script: int = GREEDY
    layers: Layers | None = None
    critic: Critic | CardCritic | None = None
    rounds: int = 0
    temperature: float = 0.0
    reader: SoftPolicy | None = None
    """How the hidden hands are inferred before the playouts; None is by a rule of thumb."""

    def actor(self) -> Actor | None:
        if self.layers is None:
            return None
        return Actor(self.layers, make_workspace(self.layers), self.temperature)

    def chances(self, setups: Array, games: Array, cards: Array) -> Array:
        """For each game, the chance that its mover plays that card."""
        chances = np.empty(len(games))
        _write_chances(self.script, self.actor(), setups, games, cards, chances)
        return chances

    def margins(
        self, setups: Array, worlds: Array, cards: Array, scripts: Array | None = None
    ) -> Array:
        """The mover's margins[card, world]."""
        return self.play(setups, worlds, cards, scripts).margins(worlds["mover"][0])

    def play(
        self, setups: Array, worlds: Array, cards: Array, scripts: Array | None = None
    ) -> Playouts:
        """Each card in each world of one position. `scripts[world, seat]` replace the network."""
        if scripts is None:
            scripts = np.full((len(worlds), SEATS), NETWORK)
        players, is_pick = int(setups["players"][0]), int(worlds["pending"][0] != NO_CARD)
        shape, actor = (len(cards), len(worlds), players), self.actor()
        turn = (int(worlds["lays"][0]) - is_pick) // 2 + self.rounds * players
        # Near the end playing on is as quick, and exact.
        if not (actor and self.critic) or turn >= players * (setups["hand_size"][0] - 1):
            leads, scratch = np.empty(shape), np.empty(1, STATE)
            _play_to_the_end(self.script, actor, setups, scratch, worlds, scripts, cards, leads)
            return Playouts(leads)
        games, luck = np.tile(worlds, len(cards)), np.zeros((len(cards) * len(worlds), players))
        _play_to_a_turn(actor, setups, turn, games, scripts, cards.repeat(len(worlds)), luck)
        leads = self.critic.of_games(actor.layers, setups, games)
        leads += _over_the_mean(games["points"][:, :players])
        return Playouts(
            leads.reshape(shape), _over_the_mean(luck).reshape(shape), games.reshape(shape[:2])
        )


def _over_the_mean(by_seat: Array) -> Array:
    return np.asarray(by_seat - by_seat.mean(axis=1, keepdims=True))
