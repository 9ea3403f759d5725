"""The mover's information set, and its determinizations: the worlds that a search plays out."""

import math

import numpy as np

from chinese_ten_env.core.cards import from_bits
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.view import read_game
from chinese_ten_env.engine.observing import unseen_cards
from chinese_ten_env.engine.rng import draw
from chinese_ten_env.engine.sampling import any_way, count_ways, possible_holdings
from chinese_ten_env.engine.state import NO_CARD, STATE, Array

from .features import distinct_choices
from .network import Layers, make_workspace, write_beliefs
from .worlds import downweight_passed_cards, list_worlds, sample_worlds


class InformationSet:
    """`weights[seat, card]` is the belief that a seat holds an unseen card. Picks are automatic."""

    def __init__(self, observation: Array) -> None:
        self.games, self.setups, self.seat = read_game(observation)
        self.setups["auto_capture"] = True
        self._game, self._setup = self.games[0], self.setups[0]
        self.is_movers = self.seat == self._game["mover"]
        self.is_pick = self._game["pending"] != NO_CARD
        self.values, self.total = self._setup["values"], self._setup["total"]

    def distinct_cards(self) -> Array:
        return np.array(from_bits(distinct_choices(self._game, self._setup)), np.int64)

    def count_unseen(self) -> int:
        return unseen_cards(self._game, self._setup, self.seat).bit_count()

    def infer(self, layers: Layers | None) -> None:
        """Form beliefs from the others' plays: by a network, or else by a rule of thumb."""
        self.weights = possible_holdings(self._game, self._setup)
        if layers is None:
            downweight_passed_cards(self.games, self.setups, self.weights)
        else:
            write_beliefs(self.games, self.setups, layers, make_workspace(layers), self.weights)
        self._ways = count_ways(self._game, self._setup, self.seat, self.weights)
        if not any_way(self._ways):
            raise InputError("No game fits this position: someone passed over a required capture.")

    def all_worlds(self) -> tuple[Array, Array]:
        """Every world, and its weight."""
        orders = math.factorial(self.count_unseen())
        worlds, chances = np.empty(orders, STATE), np.empty(orders)
        listed = list_worlds(self.games, self.setups, self.weights, worlds, chances)
        return worlds[:listed], chances[:listed]

    def sample(self, size: int, key: np.uint64, counter: int) -> Array:
        worlds, key = np.empty(size, STATE), np.uint64(draw(key, counter))
        sample_worlds(self.games, self.setups, self.weights, self._ways, key, worlds)
        return worlds
