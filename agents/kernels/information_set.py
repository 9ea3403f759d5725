"""The mover's information set, and its determinizations: the worlds that a search plays out."""

import math

import numpy as np

from chinese_ten_env.core.cards import from_bits
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.view import read_game
from chinese_ten_env.engine.observing import unseen_cards
from chinese_ten_env.engine.rng import draw
from chinese_ten_env.engine.sampling import any_way, count_ways, possible_holdings
from chinese_ten_env.engine.state import NO_CARD, SEATS, STATE, Array

from .features import distinct_choices
from .kinds import KINDS, NETWORK
from .likelihood import Evidence, SoftPolicy, gather_evidence
from .network import make_workspace, write_beliefs
from .posterior import draw_scripts, walk, weigh_worlds
from .worlds import downweight_passed_cards, list_worlds, sample_worlds

_CHAINS = 8
_SWAPS_TO_SETTLE, USUAL_SWAPS = 400, 24
_BEFORE_THE_FIRST = 1 << 40


class InformationSet:
    """A player's view, and after `infer` its beliefs about the other hands. Picks are automatic."""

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

    def infer(self, policy: SoftPolicy | None, key: np.uint64) -> None:
        """Weigh the hands by the chance that `policy` would have played as their holders did.

        Without one, each card is weighed by a rule of thumb. `key` settles all draws from here on.
        """
        self._key, self._possible = key, possible_holdings(self._game, self._setup)
        self._weights = self._possible.copy()
        self._evidence: Evidence | None = None
        if policy is None:
            downweight_passed_cards(self.games, self.setups, self._weights)
        else:  # Any belief head only chooses where the chains start.
            layers = policy.layers
            write_beliefs(self.games, self.setups, layers, make_workspace(layers), self._weights)
        self._ways = count_ways(self._game, self._setup, self.seat, self._weights)
        if not any_way(self._ways):
            raise InputError("No game fits this position: someone passed over a required capture.")
        if policy is not None:
            self._chains = self.sample(_CHAINS, _BEFORE_THE_FIRST)
            self._evidence = gather_evidence(policy, self.games, self.setups, self._chains)
            self.sample(_CHAINS, _BEFORE_THE_FIRST + 1, _SWAPS_TO_SETTLE)

    def all_worlds(self) -> tuple[Array, Array]:
        """Every world, and its weight."""
        orders = math.factorial(self.count_unseen())
        worlds, chances = np.empty(orders, STATE), np.empty(orders)
        weights = self._weights if self._evidence is None else self._possible
        listed = list_worlds(self.games, self.setups, weights, worlds, chances)
        if self._evidence is not None:
            weigh_worlds(self._evidence, worlds[:listed], chances)
        return worlds[:listed], chances[:listed]

    def sample(self, size: int, counter: int, swaps: int = USUAL_SWAPS) -> Array:
        """Each call needs a `counter` of its own. More `swaps` make the worlds less alike."""
        worlds, key = np.empty(size, STATE), np.uint64(draw(self._key, counter))
        if self._evidence is None:
            sample_worlds(self.games, self.setups, self._weights, self._ways, key, worlds)
        else:
            walk(self._evidence, self.setups, self._chains, swaps, key, np.empty(SEATS), worlds)
        return worlds

    def scripts(self, worlds: Array) -> Array:
        """[world, seat]: who is to play it out, drawn by the kind of player that it may be."""
        scripts = np.full((len(worlds), SEATS), NETWORK)
        if self._evidence is not None:
            draw_scripts(self._evidence, worlds, np.empty(KINDS), scripts)
        return scripts
