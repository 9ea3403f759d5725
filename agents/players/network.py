"""Players from weights."""

import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.sim.agents import Seeds

from ..kernels.scripts import GREEDY, script_scores
from ..models.features import AUTO_CAPTURE, awaits_pick, other_rules, rules_signature
from ..models.inference import MlpLogits as MlpLogits  # Pickles from 97774f5 look for it here.
from ..models.inference import RankLogits, logits_from
from ..models.weights import Weights
from .base import Masks, Observations, Scores, ScoringPlayer


def log_probabilities(logits: Scores) -> Scores:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


class NetworkPlayer(ScoringPlayer):
    """Plays the network's likeliest card. Its preferences are log-probabilities."""

    def __init__(self, name: str, weights: Weights, seed: int | None = 0) -> None:
        super().__init__(name, seed)
        self._weights, self._auto_capture = weights, weights.auto_capture
        self._own_rules = rules_signature(weights.rules)
        try:
            self.logits = logits_from(weights)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        # The environment's rules are set apart from the agent's, and may not be the same.
        if foreign := other_rules(observations, self._own_rules):
            self._weights.require_rules(self.name, foreign)
        as_trained = observations
        if not isinstance(self.logits, RankLogits):
            as_trained = observations.copy()
            as_trained[:, AUTO_CAPTURE] = self._auto_capture
        logits = self.logits(as_trained, masks)
        # It never had to pick, so it takes the match worth most, as in its training.
        if self._auto_capture and (picks := awaits_pick(observations)).any():
            logits[picks] = script_scores(GREEDY, observations[picks], masks[picks])
        return logits

    def preferences(self, observations: object, masks: object, seeds: object = None) -> Scores:
        return log_probabilities(super().preferences(observations, masks, seeds))
