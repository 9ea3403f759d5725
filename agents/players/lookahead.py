"""What `search` and `expert` share: racing a position's cards on common sampled deals."""

import abc
import math
from dataclasses import dataclass

import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.cards import from_bits
from chinese_ten_env.engine.chance import draw
from chinese_ten_env.engine.observing import unseen_cards
from chinese_ten_env.engine.sampling import any_way, count_ways, possible_holdings
from chinese_ten_env.engine.state import NO_CARD, STATE, Array
from chinese_ten_env.errors import whole_number
from chinese_ten_env.view import read_game

from ..kernels.features import distinct_choices
from ..kernels.worlds import list_worlds, sample_worlds
from .base import Masks, Observations, Scores, ScoringPlayer, Seeds, no_scores
from .race import Race
from .scripted import ScriptedPlayer

MAX_SAMPLES = 1_000_000

_FIRST_ROUND = 64
_LARGEST_ROUND = 8192
_MOST_CARDS_TO_LIST = 8


@dataclass
class Position:
    """The mover's knowledge, and its beliefs: weights[seat, card] for the unseen cards."""

    games: Array
    setups: Array
    weights: Array


class LookaheadPlayer(ScoringPlayer):
    """Its preferences are expected margins. Those of cards dropped early rest on few samples."""

    preference_unit = "points"

    prior_spread: float
    """How far, in points, the true gap between two cards is thought to be from the prior one."""
    doubt: float
    """A card is dropped once it trails the best by this many standard errors."""

    def __init__(self, name: str, samples: int, seed: int | None) -> None:
        super().__init__(name, seed)
        self._samples = whole_number("The number of samples", samples, 1, MAX_SAMPLES)
        self._picker = ScriptedPlayer("greedy")

    @abc.abstractmethod
    def _priors(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        """A first guess at each card's worth in points, up to a constant in each row."""

    @abc.abstractmethod
    def _infer(self, position: Position) -> None:
        """Bring the others' plays into `position.weights`."""

    @abc.abstractmethod
    def _play_out(self, position: Position, worlds: Array, cards: Array) -> Array:
        """The mover's margins[card, world]."""

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> Array:
        return self._look(observations, masks, seeds, score_all=False).argmax(axis=1)

    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        return self._look(observations, masks, seeds, score_all=True)

    def _look(
        self, observations: Observations, masks: Masks, seeds: Seeds, score_all: bool
    ) -> Scores:
        priors, scores = self._priors(observations, masks, seeds), no_scores(len(masks))
        for row, key in enumerate(seeds.view(np.uint64)):
            games, setups, seat = read_game(observations[row])
            if seat != games["mover"][0]:
                raise InputError(f"Row {row} is not the view of the player to move.")
            setups["auto_capture"] = True
            if games["pending"][0] != NO_CARD:
                # Whichever match stays can be taken by the same cards, so take the dearest.
                best = self._picker._scores(observations[row, None], masks[row, None], seeds[:1])
                legal = masks[row].nonzero()[0]
                gains = best[0, legal] - best.max()
                level = self._level(games, setups, legal[[gains.argmax()]], key) if score_all else 0
                scores[row, legal] = level + gains
                continue
            cards = np.array(from_bits(distinct_choices(games[0], setups[0])), np.int64)
            margins = self._margins(games, setups, cards, priors[row, cards], key, score_all)
            values = setups["values"][0]
            for card in masks[row].nonzero()[0]:
                twins = (
                    (cards // 4 == card // 4) & (values[cards] == values[card]) & (cards <= card)
                )
                if twins.any():
                    scores[row, card] = margins[twins][-1]
        return scores

    def _level(self, games: Array, setups: Array, card: Array, key: np.uint64) -> float:
        return float(self._margins(games, setups, card, np.zeros(1), key, score_all=True)[0])

    def _margins(
        self,
        games: Array,
        setups: Array,
        cards: Array,
        priors: Array,
        key: np.uint64,
        score_all: bool,
    ) -> Array:
        # The spreads are for a deck of about 210 points.
        spread = self.prior_spread * setups["total"][0] / 210
        racing = priors > priors.max() - self.doubt * spread
        if racing.sum() == 1 and not score_all:
            return priors
        game, setup = games[0], setups[0]
        position = Position(games, setups, possible_holdings(game, setup))
        self._infer(position)
        ways = count_ways(game, setup, int(game["mover"]), position.weights)
        if not any_way(ways):
            raise InputError("No game fits this position: someone passed over a required capture.")

        unseen = unseen_cards(game, setup, int(game["mover"])).bit_count()
        orders = math.factorial(unseen)
        if unseen <= _MOST_CARDS_TO_LIST and orders <= 4 * self._samples:
            worlds, chances = np.empty(orders, STATE), np.empty(orders)
            listed = list_worlds(games, setups, position.weights, worlds, chances)
            margins = self._play_out(position, worlds[:listed], cards)
            return np.average(margins, axis=1, weights=chances[:listed])

        race = Race(priors, spread, racing)
        while race.samples < self._samples and (race.racing.sum() > 1 or not race.samples):
            size = min(max(race.samples // 2, _FIRST_ROUND), _LARGEST_ROUND)
            worlds = np.empty(min(size, self._samples - race.samples), STATE)
            sample_worlds(
                games, setups, position.weights, ways, np.uint64(draw(key, race.samples)), worlds
            )
            race.add(self._play_out(position, worlds, cards[race.racing]), self.doubt)
        return race.margins
