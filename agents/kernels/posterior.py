"""The posterior over the hidden cards, and worlds drawn from it.

A world is a determinization: a complete game that fits all that the mover has seen.
"""

import math
from typing import Any

import numpy as np

from chinese_ten_env.core.cards import from_bits
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.view import read_game
from chinese_ten_env.engine.intrinsics import count, nth_card
from chinese_ten_env.engine.jit import allocating_kernel, kernel
from chinese_ten_env.engine.matching import best_worth
from chinese_ten_env.engine.observing import unseen_cards
from chinese_ten_env.engine.rng import draw, draw_below, draw_fraction
from chinese_ten_env.engine.sampling import (
    any_way,
    count_ways,
    fill_hidden,
    possible_holdings,
    rewind,
    seat_of_lay,
    shuffle_stock,
)
from chinese_ten_env.engine.state import NO_CARD, SEATS, STATE, Array
from chinese_ten_env.engine.turns import cards_in_hand, seat_after

from .features import distinct_choices
from .likelihood import (
    SCRIPT_OF_TYPE,
    TYPES,
    Evidence,
    OpponentModel,
    appeal,
    gather_evidence,
    likelihood,
    write_type_odds,
)
from .network import make_workspace, write_beliefs
from .scripts import NETWORK

_CHAINS = 8
_BURN_IN_SWAPS, _DEFAULT_SWAPS = 400, 24
_BURN_IN_COUNTER = 1 << 40  # No caller's counter is as large.


class InformationSet:
    """A player's view. Call `infer` before asking for worlds, in which picks are automatic."""

    def __init__(self, observation: Array) -> None:
        self.observation = observation
        self.games, self.setups, self.seat = read_game(observation)
        self.setups["auto_capture"] = True
        self._game, self._setup = self.games[0], self.setups[0]
        self.is_movers = self.seat == self._game["mover"]
        self.is_pick = self._game["pending"] != NO_CARD
        self.turns_left = int(
            self._setup["players"] * self._setup["hand_size"] - self._game["lays"] // 2
        )
        self.values, self.total = self._setup["values"], self._setup["total"]

    def distinct_cards(self) -> Array:
        return np.array(from_bits(distinct_choices(self._game, self._setup)), np.int64)

    def count_unseen(self) -> int:
        return unseen_cards(self._game, self._setup, self.seat).bit_count()

    def infer(self, model: OpponentModel | None, key: np.uint64) -> None:
        """Weight each hand by the likelihood of its holder's plays under `model`.

        Without a model, a heuristic weights each card by itself. `key` seeds all later draws.
        """
        self._key, self._possible = key, possible_holdings(self._game, self._setup)
        self._weights = self._possible.copy()
        self._evidence: Evidence | None = None
        if model is None:
            downweight_passed_cards(self.games, self.setups, self._weights)
        else:  # The network's belief head, if it has one, only chooses where the chains start.
            layers = model.layers
            write_beliefs(self.games, self.setups, layers, make_workspace(layers), self._weights)
        self._ways = count_ways(self._game, self._setup, self.seat, self._weights)
        if not any_way(self._ways):
            raise InputError("No game fits this position: someone passed over a required capture.")
        if model is not None:
            self._chains = self.sample(_CHAINS, _BURN_IN_COUNTER)
            self._evidence = gather_evidence(model, self.games, self.setups, self._chains)
            self.sample(_CHAINS, _BURN_IN_COUNTER + 1, _BURN_IN_SWAPS)

    def all_worlds(self) -> tuple[Array, Array]:
        """Every world, and its posterior probability up to a constant."""
        orders = math.factorial(self.count_unseen())
        worlds, chances = np.empty(orders, STATE), np.empty(orders)
        weights = self._weights if self._evidence is None else self._possible
        listed = list_worlds(self.games, self.setups, weights, worlds, chances)
        if self._evidence is not None:
            weigh_worlds(self._evidence, worlds[:listed], chances)
        return worlds[:listed], chances[:listed]

    def sample(self, size: int, counter: int, swaps: int = _DEFAULT_SWAPS) -> Array:
        """Give each call another `counter`. More `swaps` make the worlds less correlated."""
        worlds, key = np.empty(size, STATE), np.uint64(draw(self._key, counter))
        if self._evidence is None:
            _sample_worlds(self.games, self.setups, self._weights, self._ways, key, worlds)
        else:
            _run_chains(
                self._evidence, self.setups, self._chains, swaps, key, np.empty(SEATS), worlds
            )
        return worlds

    def scripts(self, worlds: Array) -> Array:
        """[world, seat]: who plays that seat in playouts, drawn from the posterior over types."""
        scripts = np.full((len(worlds), SEATS), NETWORK)
        if self._evidence is not None:
            _draw_scripts(self._evidence, worlds, np.empty(TYPES), scripts)
        return scripts


@allocating_kernel
def downweight_passed_cards(games: Array, setups: Array, weights: Array) -> None:
    """Lower weights[seat, card] for each card that would have been a better play than the seat's.

    The numbers are a maximum-likelihood fit to games of networks and scripts.
    """
    game, setup = games[0], setups[0]
    cards, tables = np.empty(64, np.int64), np.empty(64, np.int64)
    regrets = np.zeros((SEATS, 52))
    for lay in range(rewind(game, cards, tables) | 1, game.lays + 1, 2):
        seat, played = seat_of_lay(game, setup, lay), cards[lay]
        chosen = appeal(setup, played, best_worth(setup, played, tables[lay]))
        for card in range(52):
            passed = appeal(setup, card, best_worth(setup, card, tables[lay]))
            regrets[seat, card] = max(regrets[seat, card], passed - chosen)
    for seat in range(setup.players):
        for card in range(52):
            weights[seat, card] *= 0.1 + np.exp(-regrets[seat, card] / 1.5)


@kernel
def _sample_worlds(
    games: Array, setups: Array, weights: Array, ways: Array, key: Any, worlds: Array
) -> None:
    for index in range(len(worlds)):
        worlds[index] = games[0]
        fill_hidden(worlds[index], setups[0], games[0].mover, weights, ways, draw(key, index))


@kernel
def list_worlds(games: Array, setups: Array, weights: Array, worlds: Array, chances: Array) -> int:
    """Write every arrangement of the unseen cards, and its weight. Returns how many there are.

    `worlds` must have room for all of them.
    """
    game, setup = games[0], setups[0]
    all_unseen = unseen_cards(game, setup, game.mover)
    orders = 1
    for size in range(2, count(all_unseen) + 1):
        orders *= size
    listed = 0
    for order in range(orders):
        worlds[listed] = game
        world, unseen, digits, chance = worlds[listed], all_unseen, order, 1.0
        for place in range(1, setup.players):
            seat = seat_after(setup, game.mover, place)
            for _ in range(cards_in_hand(game, setup, seat)):
                digits, digit = divmod(digits, count(unseen))
                card = nth_card(unseen, digit)
                unseen &= ~(1 << card)
                # The order within a hand doesn't matter: keep only the rising one.
                chance *= weights[seat, card] * (world.hands[seat] >> card == 0)
                world.hands[seat] |= 1 << card
        position = game.lays >> 1
        while unseen and chance:
            digits, digit = divmod(digits, count(unseen))
            world.deck[position] = nth_card(unseen, digit)
            unseen &= ~(1 << world.deck[position])
            position += 1
        chances[listed] = chance
        listed += chance > 0
    return listed


@kernel
def weigh_worlds(evidence: Evidence, worlds: Array, chances: Array) -> None:
    for index in range(len(worlds)):
        for seat in range(SEATS):
            if evidence.plays[seat]:
                chances[index] *= likelihood(evidence, seat, worlds[index].hands[seat])


@kernel
def _run_chains(
    evidence: Evidence,
    setups: Array,
    chains: Array,
    swaps: int,
    key: Any,
    weights: Array,
    worlds: Array,
) -> None:
    """For each world, advance the next of the `chains` by `swaps` Metropolis steps, and copy it.

    A step proposes to swap a card of another hand for any other unseen card. `weights` is scratch.
    """
    setup = setups[0]
    unseen = unseen_cards(chains[0], setup, chains[0].mover)
    for index in range(len(worlds)):
        game, own_key, held = chains[index % len(chains)], draw(key, index), 0
        for seat in range(setup.players):
            if seat != game.mover:
                weights[seat] = likelihood(evidence, seat, game.hands[seat])
                held |= game.hands[seat]
        for step in range(swaps * (held != 0)):
            card, seat = nth_card(held, draw_below(own_key, 3 * step + 1, count(held))), 0
            while not game.hands[seat] >> card & 1:
                seat += 1
            others = unseen & ~game.hands[seat]
            if not others:
                break
            other = nth_card(others, draw_below(own_key, 3 * step + 2, count(others)))
            pair, holder = 1 << card | 1 << other, 0
            while holder < setup.players and not game.hands[holder] >> other & 1:
                holder += 1
            ours, theirs = likelihood(evidence, seat, game.hands[seat] ^ pair), 1.0
            ratio = ours / weights[seat]
            if holder < setup.players:
                theirs = likelihood(evidence, holder, game.hands[holder] ^ pair)
                ratio *= theirs / weights[holder]
            if draw_fraction(own_key, 3 * step + 3) < ratio:
                game.hands[seat] ^= pair
                weights[seat] = ours
                if holder < setup.players:
                    game.hands[holder] ^= pair
                    weights[holder] = theirs
                else:
                    held ^= pair
        worlds[index] = game
        worlds[index].key = own_key
        shuffle_stock(worlds[index], unseen & ~held, draw(own_key, 0))


@kernel
def _draw_scripts(evidence: Evidence, worlds: Array, odds: Array, scripts: Array) -> None:
    """Write scripts[world, seat] for all seats but the mover's. `odds` is scratch."""
    for index in range(len(worlds)):
        world = worlds[index]
        key = draw(draw(world.key, -1), index)  # Listed worlds all have the same key.
        for seat in range(evidence.setups[0].players):
            if seat == world.mover:
                continue
            write_type_odds(evidence, seat, world.hands[seat], odds)
            for kind in range(1, TYPES):
                odds[kind] += odds[kind - 1]
            drawn, kind = draw_fraction(key, seat) * odds[TYPES - 1], 0
            while kind < TYPES - 1 and odds[kind] <= drawn:
                kind += 1
            scripts[index, seat] = SCRIPT_OF_TYPE[kind]
