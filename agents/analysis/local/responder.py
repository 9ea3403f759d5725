"""One game of the local best response, and what its departures from the agent's policy gain."""

import math

import numpy as np

from chinese_ten_env.core.cards import from_bits
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.view import View

from ...kernels.features import distinct_choices
from ...players.base import one_hot
from ...players.search import Race
from .beliefs import Beliefs
from .model import Model

# For an effort of 1. All were chosen on tuning deals.
_CHAINS, _MOVES = 96, 24
_SAMPLES_BY_TURNS_SQUARED, _MOST_SAMPLES = 240_000, 3000
_FIRST_ROUND, _Z_SCORE = 96, 2.0
# With more turns than this to go, nothing is known yet that a network does not use itself.
_TURNS_WORTH_A_SEARCH = 20
# A smaller lead, in mean card values, is more often the particles' noise than a gain.
_LEAST_LEAD = 0.03
_FLOOR, _FLOOR_FOR_A_STAND_IN = 1e-4, 0.1
_MEASURING_CHAINS, _MEASURING_MOVES, _MEASURING_PLAYOUTS = 24, 32, 768


class Responder:
    """One seat, through one deal."""

    def __init__(
        self, model: Model, view: View, is_exact: bool, effort: float, rng: np.random.Generator
    ) -> None:
        """Without `is_exact`, the model only stands in for the agent."""
        self._model, self._effort, self._is_exact = model, effort, is_exact
        floor = _FLOOR if is_exact else _FLOOR_FOR_A_STAND_IN
        self.beliefs = Beliefs(model, view, math.ceil(_CHAINS * effort), _MOVES, floor, rng)

    def best_card(self, policy: Array) -> int:
        """The card that does best if everyone, this seat too, keeps to the model after it."""
        model, games, rules = self._model, self.beliefs.position(), self._model.rules
        turns, priors = rules.stock_size - int(games["lays"][0]) // 2, model.priors(games)
        if priors is not None and turns > _TURNS_WORTH_A_SEARCH:
            return int(policy.argmax())
        # The fewer cards are hidden, the further inference can move a card's worth from its prior.
        card_value = rules.total / len(rules.deck)
        spread = card_value * min(6 / turns, 1)
        if priors is None:
            priors, spread = spread / 2 * policy, 2 * spread
        cards = np.array(from_bits(distinct_choices(games[0], model.setups[0])))
        race = Race(priors[cards], spread, priors[cards] > priors[cards].max() - _Z_SCORE * spread)
        samples = math.ceil(self._effort * min(_SAMPLES_BY_TURNS_SQUARED / turns**2, _MOST_SAMPLES))
        while race.samples < samples and race.racing.sum() > 1:
            size = race.next_round(_FIRST_ROUND, samples)
            worlds = self.beliefs.worlds(games, size, race.samples)
            race.add(model.margins(worlds, cards[race.racing], unbiased=False), _Z_SCORE)
        return int(cards[(race.margins + _LEAST_LEAD * card_value * policy[cards]).argmax()])

    def advantage(self, games: Array, card: int, policy: Array) -> float:
        """An unbiased estimate of what `card` gains over the policy in the one true game.

        By the performance difference lemma, a deal's advantages add up to its gain on self-play.
        """
        change = one_hot(np.array([card]))[0] - policy
        if not len(cards := np.flatnonzero(change)):
            return 0.0
        # At a pick the beliefs have yet to hear of this turn, so the true hands must do.
        is_known = self._is_exact and self._model.is_stated and games["pending"][0] < 0
        truth = self.beliefs.around_the_truth(
            games[0], _MEASURING_CHAINS, _MEASURING_MOVES if is_known else 0
        )
        size = math.ceil(min(self._effort, 1) * _MEASURING_PLAYOUTS / len(cards))
        worlds = truth.worlds(games, size, 0)
        return float(change[cards] @ self._model.margins(worlds, cards, unbiased=True).mean(axis=1))
