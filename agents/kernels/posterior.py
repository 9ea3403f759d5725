"""The compiled part of the posterior: a quick model of unknown players, and draws from it.

A particle is a guess at the hidden cards: a set for each seat, and one for the bottom of the stock
if another seat has seen that card. A world is a determinization: a whole game that fits the view.
"""

from functools import cached_property
from typing import Any

import numpy as np

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.view import View
from chinese_ten_env.engine.intrinsics import count, lowest, nth_card
from chinese_ten_env.engine.jit import allocating_kernel, inline_kernel, kernel
from chinese_ten_env.engine.matching import best_worth, bonus, matches, points_in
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
from chinese_ten_env.engine.state import NO_CARD, NOBODY, SEATS, STATE, Array
from chinese_ten_env.engine.turns import stock_size, taken_by

from .likelihood import Evidence, NetworkModel, appeal, gather_evidence, likelihood, type_odds
from .network import make_workspace, write_beliefs

BOTTOM = SEATS
CARDS = np.int64(1) << np.arange(52)
"""Each card as a set."""
_CHAINS, _BURN_IN_SWAPS = 8, 400


class QuickModel:
    """How likely each hand makes an unknown player's plays, by kernels/likelihood.py.

    Without a `network`, a heuristic weights each card by itself.
    """

    def __init__(self, view: View, network: NetworkModel | None, rng: np.random.Generator) -> None:
        self._games, self._setups, self._seat = view._games, view._setups, view._seat
        game, setup, self._rng = self._games[0], self._setups[0], rng
        self.unseen = int(unseen_cards(game, setup, self._seat))
        self._guesses_bottom = bool(setup["bottom_card"] and view.bottom is None and self.unseen)
        positions, cards = np.empty(128, STATE), np.empty(128, np.int64)
        found = _write_choices(self._games, self._setups, self._seat, positions, cards)
        self.positions, self.cards = positions[:found], cards[:found]
        """The other seats' plays and picks, latest first: the game before each, and its card."""

        self._weights = possible_holdings(game, setup)
        self.possible = (self._weights > 0) @ CARDS & self.unseen
        """[seat]: the unseen cards that `must_capture` has not ruled out."""
        if network is None or not found:
            _downweight_passed_cards(self._games, self._setups, self._weights)
        else:  # The network's belief head, if it has one, only chooses where the chains start.
            work = make_workspace(network.layers)
            write_beliefs(
                self._games.copy(), setup, self._seat, network.layers, work, self._weights
            )
        self._ways = count_ways(game, setup, self._seat, self._weights)
        if not any_way(self._ways):
            raise InputError("No game fits this position: someone passed over a required capture.")
        self.guesses = self._particles_of(self._weighted_worlds(_CHAINS))
        self.evidence: Evidence | None = None
        if network and found:
            known = self._setups, self.positions, self.cards, self.possible
            self.evidence = gather_evidence(network, *known, self.guesses)

    def likelihoods(self, seat: int, particles: Array) -> Array:
        """P(the seat's plays | each particle), up to a constant."""
        if self.evidence is None:
            return np.where(particles[:, seat, None] & CARDS, self._weights[seat], 1).prod(axis=1)
        return np.asarray(type_odds(self.evidence, seat, particles[:, seat]).sum(axis=1))

    def particles(self, size: int, swaps: int) -> Array:
        """Drawn by those likelihoods. More `swaps` make them less correlated."""
        if self.evidence is None:
            return self._particles_of(self._weighted_worlds(size))
        return self._advanced(self._chains, size, swaps)

    def worlds(self, particles: Array, rng: np.random.Generator) -> Array:
        """The position with each particle's hands, and the rest of the stock in a random order."""
        worlds = np.empty(len(particles), STATE)
        _write_worlds(self._games, self._setups, self._seat, particles, new_key(rng), worlds)
        return worlds

    @cached_property
    def _chains(self) -> Array:
        return self._advanced(self.guesses.copy(), _CHAINS, _BURN_IN_SWAPS)

    def _advanced(self, chains: Array, size: int, swaps: int) -> Array:
        particles, scratch = np.empty((size, BOTTOM + 1), np.int64), np.empty((2, SEATS))
        assert self.evidence
        _run_chains(
            self.evidence, self.unseen, chains, swaps, new_key(self._rng), scratch, particles
        )
        return particles

    def _weighted_worlds(self, size: int) -> Array:
        worlds, shared = np.empty(size, STATE), (self._games, self._setups, self._seat)
        _sample_worlds(*shared, self._weights, self._ways, new_key(self._rng), worlds)
        return worlds

    def _particles_of(self, worlds: Array) -> Array:
        setup = self._setups[0]
        bottoms = CARDS[worlds["deck"][:, setup["players"] * setup["hand_size"] - 1]]
        return np.column_stack([worlds["hands"] & self.unseen, bottoms * self._guesses_bottom])


def new_key(rng: np.random.Generator) -> np.uint64:
    return np.uint64(rng.bit_generator.random_raw())


@allocating_kernel
def _write_choices(games: Array, setups: Array, observer: int, out: Array, chosen: Array) -> int:
    """Undo the deal's lays one by one. In `out` a hand has the cards that it has played since."""
    game, setup, undone = games[0], setups[0], games.copy()
    cards, tables, then, found = np.empty(64, np.int64), np.empty(64, np.int64), undone[0], 0
    for lay in range(game.lays, rewind(game, cards, tables) - 1, -1):
        card, seat, taken = cards[lay], seat_of_lay(game, setup, lay), taken_by(game, cards[lay])
        captured = (taken | 1 << card) * (taken != 0)
        then.piles[seat] &= ~captured
        then.points[seat] -= points_in(setup, captured) + setup.players * bonus(setup, captured)
        for other in range(setup.players):
            then.points[other] += bonus(setup, captured)
        then.bonus_taker = NOBODY if bonus(setup, captured) else then.bonus_taker
        then.mover, then.table, then.took[card], then.pending = seat, tables[lay], 0, card
        has_picked = taken and taken != matches(card, then.table) and not setup.auto_capture
        if has_picked and seat != observer:
            out[found], chosen[found] = undone[0], lowest(taken)
            found += 1
        then.lays, then.laid_at[card], then.pending = lay - 1, 0, NO_CARD
        if lay & 1:
            then.hands[seat] |= 1 << card
            out[found], chosen[found] = undone[0], card
            found += seat != observer
        else:
            then.deck[then.lays >> 1] = card
    return found


@allocating_kernel
def _downweight_passed_cards(games: Array, setups: Array, weights: Array) -> None:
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
    games: Array, setups: Array, seat: int, weights: Array, ways: Array, key: Any, worlds: Array
) -> None:
    for index in range(len(worlds)):
        worlds[index] = games[0]
        fill_hidden(worlds[index], setups[0], seat, weights, ways, draw(key, index))


@kernel
def _write_worlds(
    games: Array, setups: Array, observer: int, particles: Array, key: Any, worlds: Array
) -> None:
    setup = setups[0]
    unseen = unseen_cards(games[0], setup, observer)
    for index in range(len(worlds)):
        worlds[index] = games[0]
        world, sets = worlds[index], particles[index]
        stock = unseen & ~sets[BOTTOM]
        for seat in range(setup.players):
            world.hands[seat] |= sets[seat]
            stock &= ~sets[seat]
        if sets[BOTTOM]:
            world.deck[stock_size(setup) - 1] = lowest(sets[BOTTOM])
        world.key = draw(key, 2 * index)
        shuffle_stock(world, stock, draw(key, 2 * index + 1))


@inline_kernel
def _random_pair(sets: Array, unseen: int, key: Any, counter: int) -> int:
    """A held card, and an unseen card from elsewhere. Swapping them is a symmetric proposal."""
    held, others = 0, unseen
    for holder in range(len(sets)):
        held |= sets[holder]
    if not held:
        return 0
    card = nth_card(held, draw_below(key, counter, count(held)))
    for holder in range(len(sets)):
        others &= ~(sets[holder] * (sets[holder] >> card & 1))
    if not others:
        return 0
    return 1 << card | 1 << nth_card(others, draw_below(key, counter + 1, count(others)))


@inline_kernel
def _swap(sets: Array, pair: int) -> None:
    for holder in range(len(sets)):
        sets[holder] ^= pair * (sets[holder] & pair != 0)


@kernel
def propose_swaps(particles: Array, unseen: int, key: Any) -> None:
    for index in range(len(particles)):
        _swap(particles[index], _random_pair(particles[index], unseen, key, 2 * index))


@kernel
def _run_chains(
    evidence: Evidence,
    unseen: int,
    chains: Array,
    swaps: int,
    key: Any,
    scratch: Array,
    particles: Array,
) -> None:
    """For each particle, advance the next of the `chains` by `swaps` Metropolis steps."""
    players, now, proposed = evidence.setups[0].players, scratch[0], scratch[1]
    for index in range(len(particles)):
        sets, own_key = chains[index % len(chains)], draw(key, index)
        for seat in range(players):
            now[seat] = likelihood(evidence, seat, sets[seat])
        for step in range(swaps):
            pair, ratio = _random_pair(sets, unseen, own_key, 3 * step), 1.0
            for seat in range(players):
                proposed[seat] = now[seat]
                if sets[seat] & pair:
                    proposed[seat] = likelihood(evidence, seat, sets[seat] ^ pair)
                    ratio *= proposed[seat] / now[seat]
            if draw_fraction(own_key, 3 * step + 2) < ratio:
                _swap(sets, pair)
                for seat in range(players):
                    now[seat] = proposed[seat]
        for holder in range(len(sets)):
            particles[index, holder] = sets[holder]
