"""`random`, `greedy` and `counter`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.core.observations import mask_array, observation_array
from chinese_ten_env.sim.agents import RandomPlay, Seeds

from ..kernels.scripts import COUNTER, GREEDY, script_scores
from .base import FixedPlayer, Masks, Observations, Player, Probabilities, Scores

SCRIPTS = {"greedy": GREEDY, "counter": COUNTER}


class RandomPlayer(Player):
    def probabilities(self, observations: Any, masks: Any) -> Probabilities:
        legal = mask_array(masks, len(observation_array(observations, 2))) != 0
        return legal / legal.sum(axis=1, keepdims=True)

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> NDArray[np.int64]:
        return RandomPlay().act(observations, masks, seeds)


class ScriptedPlayer(FixedPlayer):
    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        return script_scores(SCRIPTS[self.name], observations, masks)
