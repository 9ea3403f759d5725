"""Playouts: play one card, and let a rollout policy finish the deal or play on to a critic.

`RolloutPolicy` serves search and inference. `gain_watcher` uses playouts to remove luck.

Numba compiles a kernel once for each kind of argument, and drops the branches for None.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.engine.episodes import margin
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.rng import draw, draw_below
from chinese_ten_env.engine.state import NO_CARD, SEATS, STATE, Array, Setup, State
from chinese_ten_env.engine.turns import act, deal_is_over, legal_cards, stock_size
from chinese_ten_env.sim.agents import Watcher
from chinese_ten_env.sim.array import GameArray

from .critic import CardCritic, Critic
from .hidden import last_flips_luck
from .network import (
    Layers,
    Workspace,
    make_workspace,
    network_choice,
    sampled_choice,
    write_softmax,
)
from .scripts import COUNTER, GREEDY, NETWORK, script_choice

GAIN_SCALE = 256
"""Gains are integers, in units of 1/256 point. `gain_watcher`'s `orders` must divide it."""


class Actor(NamedTuple):
    """The rank network as a rollout policy. Each seat sees only what it would in a game."""

    layers: Layers
    work: Workspace
    temperature: float
    """At 0 it plays its likeliest card. Above 0 it samples, seeded by the game's key."""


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
def write_policy(
    game: State, setup: Setup, script: int, actor: Actor | None, policy: Array
) -> None:
    """Write policy[card]: the probability that `rollout_choice` is that card."""
    for card in range(len(policy)):
        policy[card] = 0.0
    if actor is not None:  # noqa: SIM102 (Numba prunes this test only if it stands alone)
        if actor.temperature and game.pending == NO_CARD:
            write_softmax(game, setup, actor.layers, actor.work, actor.temperature, policy)
            return
    policy[rollout_choice(game, setup, script, actor)] = 1.0


@inline_kernel
def playout(game: State, setup: Setup, card: int, script: int, actor: Any) -> None:
    """Play `card`, and on to the end of the deal by `actor` or else `script`."""
    act(game, setup, card)
    while not deal_is_over(game, setup):
        act(game, setup, rollout_choice(game, setup, script, actor))


@inline_kernel
def _choice_by_seat(game: State, setup: Setup, scripts: Array, actor: Any) -> int:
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
    margins: Array,
) -> None:
    for index in range(len(worlds)):
        for choice in range(len(cards)):
            scratch[0] = worlds[index]
            game, card = scratch[0], cards[choice]
            if actor is not None:
                act(game, setups[0], card)
                while not deal_is_over(game, setups[0]):
                    act(game, setups[0], _choice_by_seat(game, setups[0], scripts[index], actor))
            elif script == COUNTER:  # As a constant it compiles to a faster loop.
                playout(game, setups[0], card, COUNTER, None)
            else:
                playout(game, setups[0], card, script, None)
            for seat in range(setups[0].players):
                margins[choice, index, seat] = margin(game, setups[0], seat)


@kernel
def _play_until_turn(
    actor: Actor, setups: Array, turn: int, games: Array, scripts: Array, cards: Array, luck: Array
) -> None:
    """Play each card, and on until `turn`. It needs `auto_capture`.

    The luck of each seat's flips, whose mean is 0, is added to `luck`.
    """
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
            card = _choice_by_seat(game, setup, scripts[row % len(scripts)], actor)


@kernel
def _write_chances(
    script: int,
    actor: Actor | None,
    setups: Array,
    games: Array,
    card: int,
    policy: Array,
    chances: Array,
) -> None:
    for row in range(len(games)):
        if legal_cards(games[row], setups[0]) >> card & 1:
            write_policy(games[row], setups[0], script, actor, policy)
            chances[row] = policy[card]


class Playouts(NamedTuple):
    margins: Array
    """[card, world, seat]: points less par at the deal's end, or the critic's estimate of that."""
    luck: Array | float = 0.0
    """The part of the margins that the flips' luck explains."""
    ends: Array | None = None
    """[card, world]: the games where the critic took over."""

    def without_luck(self, seat: int) -> Array:
        """The seat's margins[card, world], with the same mean and less variance."""
        return np.asarray((self.margins - self.luck)[..., seat])


@dataclass(frozen=True)
class RolloutPolicy:
    """A script, or a rank network. With a `critic`, a playout stops after `rounds` rounds."""

    script: int = GREEDY
    layers: Layers | None = None
    critic: Critic | CardCritic | None = None
    rounds: int = 0
    temperature: float = 0.0

    def actor(self) -> Actor | None:
        if self.layers is None:
            return None
        return Actor(self.layers, make_workspace(self.layers), self.temperature)

    def chances(self, setups: Array, games: Array, card: int) -> Array:
        """For each game, the probability that its mover plays that card."""
        policy, chances = np.empty(DECK_SIZE), np.zeros(len(games))
        _write_chances(self.script, self.actor(), setups, games, card, policy, chances)
        return chances

    def play(
        self, setups: Array, worlds: Array, cards: Array, scripts: Array | None = None
    ) -> Playouts:
        """Play each card out in each world. `scripts[world, seat]` may replace the network."""
        if scripts is None:
            scripts = np.full((len(worlds), SEATS), NETWORK)
        setups = setups.copy()
        setups["auto_capture"] = True  # These policies pick just as the engine does.
        players, is_pick = int(setups["players"][0]), int(worlds["pending"][0] != NO_CARD)
        shape, actor = (len(cards), len(worlds), players), self.actor()
        turn = (int(worlds["lays"][0]) - is_pick) // 2 + self.rounds * players
        # Near the end, playing on is as quick as the critic, and exact.
        if not (actor and self.critic) or turn >= players * (setups["hand_size"][0] - 1):
            margins, scratch = np.empty(shape), np.empty(1, STATE)
            _play_to_the_end(self.script, actor, setups, scratch, worlds, scripts, cards, margins)
            return Playouts(margins)
        games, luck = np.tile(worlds, len(cards)), np.zeros((len(cards) * len(worlds), players))
        _play_until_turn(actor, setups, turn, games, scripts, cards.repeat(len(worlds)), luck)
        margins = self.critic.of_games(actor.layers, setups, games)
        margins += _centred(games["points"][:, :players])
        return Playouts(
            margins.reshape(shape), _centred(luck).reshape(shape), games.reshape(shape[:2])
        )


def _centred(by_seat: Array) -> Array:
    return np.asarray(by_seat - by_seat.mean(axis=1, keepdims=True))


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
    """A watcher that adds each decision's gain to `gains`, for a margin without the flips' luck.

    A seat's expected points are those under the `reference` alone, plus, for every decision of
    every player, what the card chosen gains over the reference's card. The first term is the same
    in all seatings of a deal, and so cancels. Each gain is estimated without bias, because no
    player knows the order of the stock: it is the mean over `orders` shuffles.
    """
    shared = array.games, array.setups, orders, np.zeros(2, STATE), keys
    return partial(add_gains, reference.script, reference.actor(), *shared, gains=gains)
