"""CFR+ (Tammelin, 2014): regret matching+ and alternating updates.

Iteration t has the weight t² in the average, as Brown and Sandholm (2019) advise.
"""

import numpy as np

from chinese_ten_env.core.observations import Array

from ...kernels.sequence_form import back_up_regrets
from .tree import Policy, Tree


class CFRPlus:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.iterations = tree, 0
        self._policy = [_normalised(turn.legal, turn.legal) for turn in tree.turns]
        self._regrets = [np.zeros(turn.legal.shape) for turn in tree.turns]
        self._sums = [np.zeros(turn.legal.shape) for turn in tree.turns]
        self._reaches = tree.reaches(self._policy)

    def iterate(self) -> None:
        tree = self.tree
        self.iterations += 1
        for seat in range(tree.players):
            tree.back_up(seat, tree.leaf_values(seat, self._reaches), self._update)
            for number in range(seat, len(tree.turns), tree.players):
                self._sums[number] += self.iterations**2 * self._reaches[number]
                self._reaches[number] = tree.reach(number, self._policy[number], self._reaches)

    def average_policy(self) -> Policy:
        turns = zip(self._sums, self.tree.turns, strict=True)
        return [_normalised(sums, turn.legal) for sums, turn in turns]

    def _update(self, number: int, values: Array, before: Array) -> None:
        turn, learned = self.tree.turns[number], (self._policy[number], self._regrets[number])
        back_up_regrets(values, turn.legal, turn.parents, before, *learned)


def _normalised(weights: Array, legal: Array) -> Array:
    """Uniform where there is no weight."""
    weights = np.where(weights.any(axis=1, keepdims=True), weights, legal)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
