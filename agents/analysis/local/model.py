"""What the responder knows of the agent: its policy, in any position that it can imagine."""

from dataclasses import replace

import numpy as np

from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.sim.agents import Agent, AgentFailure, play_out
from chinese_ten_env.sim.array import GameArray

from ...players.network import compiled_policy, unsampled
from ..policies import known_picks, located, new_seeds, policy_of

# The gaps that matter here are small, and after two rounds the critic's errors still show.
_ROUNDS_BEFORE_THE_CRITIC = 3


class Model:
    """Our scripts and rank networks run in kernels. Any other agent is asked in batches."""

    def __init__(
        self,
        agent: Agent,
        name: str,
        rules: CompleteRules,
        rng: np.random.Generator,
        auto_capture: bool = False,
    ) -> None:
        self.agent, self._name, self._rng = agent, name, rng
        self.auto_capture = auto_capture or known_picks(agent) == "dearest"
        self.rules, self.setups = rules, make_setup(rules, auto_capture=self.auto_capture)
        self.is_stated = hasattr(agent, "probabilities")
        self._compiled = self._cut_short = compiled_policy(agent) if self.auto_capture else None
        if self._compiled and self._compiled.layers:
            critic = unsampled(agent).guide.critic
            self._cut_short = replace(
                self._compiled, critic=critic, rounds=_ROUNDS_BEFORE_THE_CRITIC
            )

    def policy(self, games: Array) -> Array:
        array = GameArray(games, self.setups, self.rules)
        return policy_of(self.agent, self._name, array, lambda: new_seeds(array, self._rng))

    def chances(self, games: Array, card: int) -> Array:
        if self._compiled:
            return self._compiled.chances(self.setups, games, np.full(len(games), card))
        return self.policy(games)[:, card]

    def priors(self, games: Array) -> Array | None:
        """A network's own guess at each card's worth in points, up to a constant."""
        if not self._compiled or self._compiled.layers is None:
            return None
        network = unsampled(self.agent)
        array = GameArray(games, self.setups, self.rules)
        logits = network.logits(*array.observe(array.all_rows))[0]
        return np.asarray(network.guide.points(logits, self.rules.total))

    def margins(self, worlds: Array, cards: Array, *, unbiased: bool) -> Array:
        """The mover's margins[card, world] with the agent in every seat from then on."""
        if policy := self._compiled if unbiased else self._cut_short:
            return policy.margins(self.setups, worlds, cards)
        array = GameArray(np.tile(worlds, len(cards)), self.setups, self.rules)
        array.apply(array.all_rows, cards.repeat(len(worlds)))
        seating = np.zeros((len(array.games), array.players), np.int64)
        try:
            play_out(array, [self.agent], seating, np.tile(worlds["key"], len(cards)))
        except AgentFailure as failure:
            raise located(failure, self.agent, self._name, array) from failure
        return array.margins[:, worlds["mover"][0]].reshape(len(cards), -1)
