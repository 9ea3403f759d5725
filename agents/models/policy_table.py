"""A policy with a row for each information set, up to suits, kept as a weights file."""

from typing import NamedTuple, Self

import numpy as np

from chinese_ten_env.core.observations import refuse_malformed
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.engine.state import SETUP, STATE, Array

from ..kernels.sequence_form import card_classes, look_up_rows
from .inference import checked_tensor
from .weights import Architecture, Weights

TABLE_KIND = "table"


class PolicyTable(NamedTuple):
    keys: Array
    """Hashes of the information sets, in rising order."""
    chances: Array
    """[information set, slot], with slots as in kernels/sequence_form.py."""
    twins: Array

    @classmethod
    def of(cls, weights: Weights) -> Self:
        keys = checked_tensor(weights, "keys", -1)
        chances = checked_tensor(weights, "chances", len(keys), weights.rules.hand_size)
        twins = card_classes(weights.rules, merge_suits=True)
        return cls(keys.astype(np.uint64), np.maximum(chances, 0).astype(np.float32), twins)

    def weights(self, rules: CompleteRules, iterations: int) -> Weights:
        tensors = {"keys": self.keys, "chances": self.chances}
        return Weights(tensors, Architecture(TABLE_KIND, 0, 0), rules, True, iterations)

    def look_up(self, observations: Array, masks: Array) -> Array:
        """Chances[row, card]; all 0 where there is no entry."""
        policy, scratch = np.zeros(masks.shape), (np.zeros(1, STATE), np.zeros(1, SETUP))
        refuse_malformed(look_up_rows(*scratch, *self, observations, policy))
        return policy * (masks != 0)
