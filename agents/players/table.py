"""A policy that is stored for every information set, as `solve` writes it."""

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.sim.agents import Seeds

from ..kernels.scripts import GREEDY, script_scores
from ..models.features import awaits_pick, rules_signature
from ..models.policy_table import PolicyTable
from ..models.weights import Weights
from .base import Masks, MixedPlayer, Observations, Probabilities, one_hot


class TablePlayer(MixedPlayer):
    def __init__(self, name: str, weights: Weights, seed: int | None = 0) -> None:
        super().__init__(name, seed)
        self._weights, self._own_rules = weights, rules_signature(weights.rules)
        self._table = PolicyTable.of(weights)

    def _policy(self, observations: Observations, masks: Masks, seeds: Seeds) -> Probabilities:
        self._weights.require_observed_rules(self.name, observations, self._own_rules)
        policy = self._table.look_up(observations, masks)
        if (picks := awaits_pick(observations)).any():
            best = script_scores(GREEDY, observations[picks], masks[picks]).argmax(axis=1)
            policy[picks] = one_hot(best)
        totals = policy.sum(axis=1, keepdims=True)
        if not totals.all():
            raise InputError(
                f"{self.name} has no entry for this position. It needs the whole history of the "
                "deal, which a typed position lacks."
            )
        return policy / totals
