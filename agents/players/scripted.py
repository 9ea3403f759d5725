"""`random`, `greedy` and `counter`."""

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.sim.agents import RandomPlay, Seeds

from ..kernels.scripts import COUNTER, GREEDY, script_scores
from .base import Masks, Observations, Player, Scores, ScoringPlayer

SCRIPTS = {"greedy": GREEDY, "counter": COUNTER}


class RandomPlayer(Player):
    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> NDArray[np.int64]:
        return RandomPlay().act(observations, masks, seeds)


class ScriptedPlayer(ScoringPlayer):
    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        return script_scores(SCRIPTS[self.name], observations, masks)
