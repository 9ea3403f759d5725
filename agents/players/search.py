"""`search` and `expert`."""

import numpy as np

from chinese_ten_env.sim.agents import Seeds

from ..kernels.playouts import RolloutPolicy
from ..kernels.scripts import COUNTER, GREEDY, script_scores
from ..models.inference import critic_layers, rank_layers
from ..models.weights import Weights
from .base import Masks, Observations, Scores
from .lookahead import LookaheadPlayer
from .network import NetworkPlayer

SEARCH_SAMPLES = 5000
EXPERT_SAMPLES = 3000

# After one round the critic's errors still show; a third costs more than it corrects.
_ROUNDS_BEFORE_THE_CRITIC = 2
_POINTS_PER_COUNTER_SCORE = 0.2
# The slope of playouts' gaps on the shipped networks' logits, by the number of players.
POINTS_PER_LOGIT = {2: 0.18, 3: 0.25, 4: 0.33}


class SearchPlayer(LookaheadPlayer):
    """No network: `counter` makes the first guess and plays the samples out."""

    prior_spread = 1.1
    z_score = 2.5

    def _priors(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        return np.float32(_POINTS_PER_COUNTER_SCORE) * script_scores(COUNTER, observations, masks)

    def _rollout_policy(self) -> RolloutPolicy:
        return RolloutPolicy(COUNTER)


class ExpertPlayer(LookaheadPlayer):
    """The network makes the first guess, infers the other hands, and plays the samples out."""

    prior_spread = 0.8
    z_score = 2.0

    def __init__(self, name: str, weights: Weights, samples: int, seed: int | None) -> None:
        super().__init__(name, samples, seed)
        self._network, self._layers = NetworkPlayer(name, weights), rank_layers(weights)
        self._critic = critic_layers(weights)
        self._points_per_logit = POINTS_PER_LOGIT[weights.rules.players]

    def _priors(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        return self._points_per_logit * self._network._scores(observations, masks, seeds)

    def _rollout_policy(self) -> RolloutPolicy:
        return RolloutPolicy(GREEDY, self._layers, self._critic, _ROUNDS_BEFORE_THE_CRITIC)
