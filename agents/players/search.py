"""The one search: Monte Carlo playouts of each card, on common worlds from a posterior.

`search`, `expert` and the local best response race the cards. Advice plays them equally often.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from chinese_ten_env.core.cards import Card
from chinese_ten_env.core.errors import InputError, one_of, whole_number
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.view import View, stock_left
from chinese_ten_env.sim.agents import Seeds

from ..kernels.playouts import Playouts
from ..kernels.scripts import GREEDY, no_scores, script_scores
from .aims import AIMS, CardWorth
from .asking import Policy
from .base import Masks, Observations, Scores, ScoringPlayer
from .guide import Guide, NetworkGuide
from .network import NetworkPlayer
from .posterior import Posterior, Worlds

MAX_SAMPLES = 1_000_000
_FIRST_ROUND, _LARGEST_ROUND = 64, 8192
_SPREAD_FACTOR_FOR_AN_AIM = 1.5


class Race:
    """A racing algorithm: play the cards out on common worlds, and drop those that clearly lose.

    `spread` is the standard deviation of two cards' true gap around the gap of their `priors`.
    """

    def __init__(self, priors: Array, spread: float, z_score: float) -> None:
        self.racing, self.samples = priors >= priors.max() - z_score * spread, 0
        self._z_score = z_score
        self._priors, self._spread = priors.astype(np.float64), spread
        self._gaps = self._priors - priors.max()
        self._level = 0.0
        self._sums = np.zeros(len(priors))
        self._products = np.zeros((len(priors), len(priors)))

    @property
    def margins(self) -> Array:
        return self._level + self._gaps

    def add(self, margins: Array) -> None:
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
        self.racing[racing] = -self._gaps[racing] <= self._z_score * np.sqrt(variances)


class Search(NamedTuple):
    posterior: Posterior
    rollout: Policy

    def play(self, cards: Array, worlds: Worlds) -> Playouts:
        return self.rollout.play(self.posterior.view._setups, worlds.games, cards, worlds.scripts)

    def race(self, cards: Array, race: Race, samples: int, aim: str = "points") -> Array:
        """Each card's worth in points, from at most `samples` worlds, or all if they are few."""
        worth = CardWorth(aim, self.posterior.view)
        if listed := self.posterior.all_worlds(2 * samples):
            return np.average(worth(self.play(cards, listed[0])), axis=1, weights=listed[1])
        while race.samples < samples and (race.racing.sum() > 1 or not race.samples):
            size = min(max(race.samples // 2, _FIRST_ROUND), samples - race.samples, _LARGEST_ROUND)
            race.add(worth(self.play(cards[race.racing], self.posterior.sample(size))))
        return race.margins


def plays_alike(view: View, one: Card, other: Card) -> bool:
    """Whether the two cards have the same effect in every game."""
    special = view.rules.red_five_bonus and one.name[0] == "5" and one.is_red != other.is_red
    return one.rank == other.rank and view.value(one) == view.value(other) and not special


def distinct_cards(view: View) -> tuple[Array, Array]:
    """The lowest of each set of legal cards that play alike, and each card's index in them."""
    twins = [next(c for c in view.legal if plays_alike(view, c, card)) for card in view.legal]
    return np.unique(np.array(twins, np.int64), return_inverse=True)


class SearchPlayer(ScoringPlayer):
    """`search`, or with a `network` `expert`. Its preferences are expected margins."""

    preference_unit = "points"

    def __init__(
        self,
        name: str,
        samples: int | None,
        seed: int | None,
        aim: str | None,
        network: NetworkPlayer | None = None,
        rules: CompleteRules | None = None,
    ) -> None:
        super().__init__(name, seed)
        self._aim = one_of("aim", "points" if aim is None else aim, AIMS)
        if self._aim != "points":
            self.preference_unit = "chances, on the scale of points"
        samples = (NetworkGuide if network else Guide).samples if samples is None else samples
        self._samples = whole_number("The number of samples", samples, 1, MAX_SAMPLES)
        self._network, self._rules = network, rules

    @cached_property
    def guide(self) -> Guide:
        return (
            NetworkGuide(self._network, self._rules) if self._network and self._rules else Guide()
        )

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> Array:
        return self._scores(observations, masks, seeds, best_only=True).argmax(axis=1)

    def _scores(
        self, observations: Observations, masks: Masks, seeds: Seeds, best_only: bool = False
    ) -> Scores:
        """With `best_only`, a clear choice gets no playouts, so only the ranking is right."""
        priors, scores = self.guide.priors(observations, masks), no_scores(len(masks))
        for row, key in enumerate(seeds.view(np.uint64)):
            view = View(observations[row])
            if not (legal := list(view.legal)):
                raise InputError(f"Row {row} is not the view of the player to move.")
            if view.pending is None:
                cards, places = distinct_cards(view)
                worth = self._margins(view, cards, priors[row, cards], key, best_only)[places]
            else:  # The same cards can take whichever match stays, so take the most valuable.
                worth = script_scores(GREEDY, observations[row, None], masks[row, None])[0, legal]
                best = np.array([legal[worth.argmax()]], np.int64)
                worth += self._margins(view, best, np.zeros(1), key, best_only) - worth.max()
            scores[row, legal] = worth
        return np.where(masks, scores, -np.inf).astype(np.float32)

    def _margins(
        self, view: View, cards: Array, priors: Array, key: np.uint64, best_only: bool
    ) -> Array:
        guide = self.guide
        spread = guide.spread(stock_left(view)) * view.rules.total / 210
        spread *= 1 if self._aim == "points" else _SPREAD_FACTOR_FOR_AN_AIM
        race = Race(priors, spread, guide.z_score)
        if race.racing.sum() == 1 and best_only:
            return priors
        posterior = Posterior(view, guide.opponents, np.random.default_rng(key))
        return Search(posterior, guide.rollout).race(cards, race, self._samples, self._aim)
