"""`search` and `expert`."""

import numpy as np

from chinese_ten_env.sim.agents import Seeds

from ..kernels.playouts import RolloutPolicy
from ..kernels.scripts import COUNTER, script_scores
from ..models.features import totals_of
from ..models.weights import Weights
from .base import Masks, Observations, Scores
from .guide import guiding_weights
from .lookahead import LookaheadPlayer
from .network import NetworkPlayer

_SEARCH_SAMPLES, _EXPERT_SAMPLES = 5000, 600
_POINTS_PER_COUNTER_SCORE = 0.2


class SearchPlayer(LookaheadPlayer):
    """No network: `counter` makes the first guess and plays the samples out."""

    z_score = 2.5

    def __init__(self, name: str, samples: int | None, seed: int | None, aim: str) -> None:
        super().__init__(name, _SEARCH_SAMPLES if samples is None else samples, seed, aim)

    def _priors(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        return np.float32(_POINTS_PER_COUNTER_SCORE) * script_scores(COUNTER, observations, masks)

    def _prior_spread(self, turns_left: int) -> float:
        return 1.1

    def playouts(self) -> RolloutPolicy:
        return RolloutPolicy(COUNTER)


class ExpertPlayer(LookaheadPlayer):
    """The network makes the first guess, infers the other hands, and plays the samples out."""

    z_score = 2.0

    def __init__(
        self, name: str, weights: Weights, samples: int | None, seed: int | None, aim: str
    ) -> None:
        super().__init__(name, _EXPERT_SAMPLES if samples is None else samples, seed, aim)
        self._network = NetworkPlayer(name, guiding_weights(name, weights))

    def _priors(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        logits = self._network._scores(observations, masks, seeds)
        return self._network.guide.points(logits, totals_of(observations)[:, None])

    def _prior_spread(self, turns_left: int) -> float:
        return self._network.guide.spread(turns_left)

    def playouts(self) -> RolloutPolicy:
        return self._network.guide.playouts()
