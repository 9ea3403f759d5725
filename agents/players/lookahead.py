"""What `search` and `expert` share: racing a position's cards on common determinizations."""

import abc
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.observations import Array
from chinese_ten_env.sim.agents import Seeds

from ..kernels.information_set import InformationSet
from ..kernels.playouts import RolloutPolicy
from ..kernels.scripts import GREEDY, no_scores, script_scores
from .aims import WorthForAWin, checked_aim
from .base import Masks, Observations, Scores, ScoringPlayer
from .race import Race

MAX_SAMPLES = 1_000_000

_FIRST_ROUND = 64
_LARGEST_ROUND = 8192
_MOST_CARDS_TO_LIST = 8
_WIDER_FOR_A_WIN = 1.5


class LookaheadPlayer(ScoringPlayer):
    """Its preferences are expected margins. Those of cards dropped early rest on few samples."""

    preference_unit = "points"

    z_score: float
    """A card is dropped once it trails the best by this many standard errors."""

    _aim = "points"

    def __init__(self, name: str, samples: int, seed: int | None, aim: str) -> None:
        super().__init__(name, seed)
        self._aim = checked_aim(aim)
        if self._aim != "points":
            self.preference_unit = "chances, on the scale of points"
        self._samples = whole_number("The number of samples", samples, 1, MAX_SAMPLES)

    @abc.abstractmethod
    def _priors(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        """A first guess at each card's worth in points, up to a constant in each row."""

    @abc.abstractmethod
    def _prior_spread(self, turns_left: int) -> float:
        """How far, in points, two cards' true gap is thought to be from the prior one."""

    @abc.abstractmethod
    def playouts(self) -> RolloutPolicy:
        """Who infers the other hands, and plays the worlds out."""

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> Array:
        return self._look(observations, masks, seeds, score_all=False).argmax(axis=1)

    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        return self._look(observations, masks, seeds, score_all=True)

    def _look(
        self, observations: Observations, masks: Masks, seeds: Seeds, score_all: bool
    ) -> Scores:
        priors, scores = self._priors(observations, masks, seeds), no_scores(len(masks))
        for row, key in enumerate(seeds.view(np.uint64)):
            position = InformationSet(observations[row])
            if not position.is_movers:
                raise InputError(f"Row {row} is not the view of the player to move.")
            if position.is_pick:
                # Whichever match stays can be taken by the same cards, so take the dearest.
                legal = masks[row].nonzero()[0]
                worth = script_scores(GREEDY, observations[row, None], masks[row, None])[0, legal]
                scores[row, legal] = worth - worth.max()
                if score_all:
                    best = legal[[worth.argmax()]]
                    scores[row, legal] += float(self._margins(position, best, np.zeros(1), key)[0])
                continue
            cards, values = position.distinct_cards(), position.values
            margins = self._margins(position, cards, priors[row, cards], key, score_all)
            for card in masks[row].nonzero()[0]:
                twins = (
                    (cards // 4 == card // 4) & (values[cards] == values[card]) & (cards <= card)
                )
                if twins.any():
                    scores[row, card] = margins[twins][-1]
        return scores

    def _margins(
        self,
        position: InformationSet,
        cards: Array,
        priors: Array,
        key: np.uint64,
        score_all: bool = True,
    ) -> Array:
        # The spreads are for a deck of about 210 points.
        spread = self._prior_spread(position.turns_left) * position.total / 210
        spread *= 1 if self._aim == "points" else _WIDER_FOR_A_WIN
        racing = priors > priors.max() - self.z_score * spread
        if racing.sum() == 1 and not score_all:
            return priors
        policy = self.playouts()
        position.infer(policy.reader, key)
        worth: Callable[[Array, Array], Array] = partial(_worth_in_points, position, policy)
        if self._aim != "points":
            worth = WorthForAWin(self._aim, position, policy)

        unseen = position.count_unseen()
        if unseen <= _MOST_CARDS_TO_LIST and math.factorial(unseen) <= 4 * self._samples:
            worlds, chances = position.all_worlds()
            return np.average(worth(worlds, cards), axis=1, weights=chances)

        race = Race(priors, spread, racing)
        while race.samples < self._samples and (race.racing.sum() > 1 or not race.samples):
            size = min(race.next_round(_FIRST_ROUND, self._samples), _LARGEST_ROUND)
            worlds = position.sample(size, race.samples)
            race.add(worth(worlds, cards[race.racing]), self.z_score)
        return race.margins


def _worth_in_points(
    position: InformationSet, policy: RolloutPolicy, worlds: Array, cards: Array
) -> Array:
    return policy.margins(position.setups, worlds, cards, position.scripts(worlds))
