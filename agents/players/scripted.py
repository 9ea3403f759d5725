"""`random`, `greedy` and `counter`."""

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.engine.state import SETUP, STATE
from chinese_ten_env.protocol import choose_uniformly

from ..kernels.scripts import COUNTER, GREEDY, score_rows
from .base import (
    Masks,
    Observations,
    Player,
    Scores,
    ScoringPlayer,
    Seeds,
    no_scores,
    refuse_malformed,
)

SCRIPTS = {"greedy": GREEDY, "counter": COUNTER}


class RandomPlayer(Player):
    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> NDArray[np.int64]:
        actions = np.empty(len(masks), np.int64)
        choose_uniformly(masks, seeds, actions)
        return actions


class ScriptedPlayer(ScoringPlayer):
    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        scores = no_scores(len(masks))
        scratch = np.zeros(1, STATE), np.zeros(1, SETUP)
        refuse_malformed(score_rows(SCRIPTS[self.name], *scratch, observations, masks, scores))
        return scores
