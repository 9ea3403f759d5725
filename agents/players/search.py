"""`search` and `expert`: Monte Carlo search over determinizations, here called worlds."""

import math

import numpy as np

from chinese_ten_env.core.errors import InputError, one_of, whole_number
from chinese_ten_env.core.observations import Array
from chinese_ten_env.sim.agents import Seeds

from ..kernels.playouts import RolloutPolicy
from ..kernels.posterior import InformationSet
from ..kernels.scripts import COUNTER, GREEDY, no_scores, script_scores
from ..models.features import totals_of
from ..models.weights import Weights
from .aims import AIMS, CardWorth
from .base import Masks, Observations, Scores, ScoringPlayer
from .network import NetworkPlayer

MAX_SAMPLES = 1_000_000
_FIRST_ROUND, _LARGEST_ROUND = 64, 8192
_MOST_CARDS_TO_LIST = 8
_POINTS_PER_COUNTER_SCORE = 0.2
_SPREAD_FACTOR_FOR_AN_AIM = 1.5


class Race:
    """A racing algorithm: play the cards out on common worlds, and drop those that clearly lose.

    `spread` is the standard deviation of two cards' true gap around the gap of their `priors`.
    """

    def __init__(self, priors: Array, spread: float, racing: Array) -> None:
        self.racing, self.samples = racing, 0
        self._priors, self._spread = priors.astype(np.float64), spread
        self._gaps = self._priors - priors.max()
        self._level = 0.0
        self._sums = np.zeros(len(priors))
        self._products = np.zeros((len(priors), len(priors)))

    @property
    def margins(self) -> Array:
        return self._level + self._gaps

    def next_round(self, first: int, budget: int) -> int:
        """How many worlds to `add` next: half as many again, within the budget."""
        return min(max(self.samples // 2, first), budget - self.samples)

    def add(self, margins: Array, z_score: float) -> None:
        """Add margins[racing card, world]. Drop each card that trails by `z_score` errors."""
        racing = self.racing.nonzero()[0]
        self.samples += margins.shape[1]
        self._sums[racing] += margins.sum(axis=1)
        self._products[racing[:, None], racing] += margins @ margins.T
        means = self._sums[racing] / self.samples
        covariance = self._products[racing[:, None], racing] / self.samples - np.outer(means, means)

        # A Kalman update, in which worth = an unknown common level + prior + Gaussian error.
        noise = (covariance + np.eye(len(racing))) / self.samples
        prior = self._spread**2 / 2 * np.eye(len(racing)) + 1e4
        gain = np.linalg.solve(prior + noise, prior).T
        estimates = self._priors[racing] + gain @ (means - self._priors[racing])
        errors = gain @ noise

        best = estimates.argmax()
        self._level = estimates[best]
        self._gaps[racing] = estimates - estimates[best]
        variances = np.maximum(errors.diagonal() + errors[best, best] - 2 * errors[best], 0)
        self.racing[racing] = -self._gaps[racing] <= z_score * np.sqrt(variances)


class SearchPlayer(ScoringPlayer):
    """`counter` gives the priors and plays the worlds out. Its preferences are expected margins."""

    preference_unit = "points"
    default_samples, z_score = 5000, 2.5

    def __init__(self, name: str, samples: int | None, seed: int | None, aim: str) -> None:
        super().__init__(name, seed)
        self._aim = one_of("aim", aim, AIMS)
        if self._aim != "points":
            self.preference_unit = "chances, on the scale of points"
        samples = self.default_samples if samples is None else samples
        self._samples = whole_number("The number of samples", samples, 1, MAX_SAMPLES)

    def playouts(self) -> RolloutPolicy:
        return RolloutPolicy(COUNTER)

    def _priors(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        """Each card's prior worth in points, up to a constant in each row."""
        return np.float32(_POINTS_PER_COUNTER_SCORE) * script_scores(COUNTER, observations, masks)

    def _prior_spread(self, turns_left: int) -> float:
        """The `spread` of the race, for a deck of 210 points."""
        return 1.1

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> Array:
        return self._scores(observations, masks, seeds, best_only=True).argmax(axis=1)

    def _scores(
        self, observations: Observations, masks: Masks, seeds: Seeds, best_only: bool = False
    ) -> Scores:
        """With `best_only`, a clear choice gets no playouts, so only the ranking is right."""
        priors, scores = self._priors(observations, masks, seeds), no_scores(len(masks))
        for row, key in enumerate(seeds.view(np.uint64)):
            position, legal = InformationSet(observations[row]), masks[row].nonzero()[0]
            if not position.is_movers:
                raise InputError(f"Row {row} is not the view of the player to move.")
            if position.is_pick:
                # The same cards can take whichever match stays, so take the most valuable.
                worth = script_scores(GREEDY, observations[row, None], masks[row, None])[0, legal]
                margin = self._margins(
                    position, legal[[worth.argmax()]], np.zeros(1), key, best_only
                )
                scores[row, legal] = worth - worth.max() + float(margin[0])
                continue
            cards, values = position.distinct_cards(), position.values
            margins = self._margins(position, cards, priors[row, cards], key, best_only)
            for card in legal:
                twins = (cards // 4 == card // 4) & (values[cards] == values[card])
                if (twins := twins & (cards <= card)).any():
                    scores[row, card] = margins[twins][-1]
        return scores

    def _margins(
        self, position: InformationSet, cards: Array, priors: Array, key: np.uint64, best_only: bool
    ) -> Array:
        spread = self._prior_spread(position.turns_left) * position.total / 210
        spread *= 1 if self._aim == "points" else _SPREAD_FACTOR_FOR_AN_AIM
        racing = priors > priors.max() - self.z_score * spread
        if racing.sum() == 1 and best_only:
            return priors
        policy = self.playouts()
        position.infer(policy.opponent_model, key)
        worth = CardWorth(self._aim, position, policy)

        unseen = position.count_unseen()
        if unseen <= _MOST_CARDS_TO_LIST and math.factorial(unseen) <= 4 * self._samples:
            worlds, weights = position.all_worlds()
            return np.average(worth(worlds, cards), axis=1, weights=weights)

        race = Race(priors, spread, racing)
        while race.samples < self._samples and (race.racing.sum() > 1 or not race.samples):
            size = min(race.next_round(_FIRST_ROUND, self._samples), _LARGEST_ROUND)
            race.add(worth(position.sample(size, race.samples), cards[race.racing]), self.z_score)
        return race.margins


class ExpertPlayer(SearchPlayer):
    """A rank network gives the priors, infers the other hands, and plays the worlds out."""

    default_samples, z_score = 600, 2.0

    def __init__(
        self, name: str, weights: Weights, samples: int | None, seed: int | None, aim: str
    ) -> None:
        super().__init__(name, samples, seed, aim)
        if weights.network.kind != "ranks":
            raise InputError(
                f"{name}: these weights can't guide a search. They lack the rank network, the only "
                f"one that is fast enough; theirs is of kind {weights.network.kind}. "
                'Play them as they are, or train with network.kind = "ranks".'
            )
        self._network = NetworkPlayer(name, weights.likeliest_member())

    def playouts(self) -> RolloutPolicy:
        return self._network.guide.playouts()

    def _priors(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        logits = self._network._scores(observations, masks, seeds)
        return self._network.guide.points(logits, totals_of(observations)[:, None])

    def _prior_spread(self, turns_left: int) -> float:
        return self._network.guide.spread(turns_left)
