"""Our agents as OpenSpiel's policies and bots, and its policies as our agents."""

from typing import Any

import numpy as np
import pyspiel
from numpy.typing import NDArray
from open_spiel.python import policy

from ..core.cards import DECK_SIZE, to_bits
from ..core.errors import InputError
from ..core.observations import mask_array, observation_array
from ..core.seeding import checked_seed, draw_cards, episode_ids
from ..core.view import View
from ..engine.matching import best_match
from ..sim.agents import Agent, Seeds, ask, checked_agent, takes_episodes
from ..sim.array import GameArray
from ..sim.sampling import sample_game
from .openspiel import SpielGame, SpielState


class AgentPolicy(policy.Policy):
    """An agent as a policy. One without `probabilities` is taken as deterministic."""

    def __init__(self, game: SpielGame, agent: Agent) -> None:
        super().__init__(game, list(range(game.num_players())))
        self._agent = checked_agent(agent, "The agent")
        if takes_episodes(agent) and not hasattr(agent, "probabilities"):
            raise InputError("This agent plays by episodes, which no policy can. Use AgentBot.")

    def action_probabilities(
        self, state: SpielState, player_id: int | None = None
    ) -> dict[int, float]:
        observation, mask = state.deal.game.observe()
        if hasattr(self._agent, "probabilities"):
            chances = self._agent.probabilities(observation[None], mask[None])[0]
        else:
            chances = np.arange(DECK_SIZE) == _card(self._agent, state, 0)
        return {card: float(chances[card]) for card in state.legal_actions()}


class AgentBot(pyspiel.Bot):
    """An agent as a bot, for any seat."""

    def __init__(self, agent: Agent, seed: int | None = 0) -> None:
        pyspiel.Bot.__init__(self)
        self._agent = checked_agent(agent, "The agent")
        self._rng = np.random.default_rng(checked_seed(seed))
        self._episodes: dict[int, Seeds] = {}

    def step(self, state: SpielState) -> int:
        seed, seat = int(self._rng.integers(1 << 63)), state.current_player()
        has_played = any(move.seat == 0 for move in state.deal.game.view().history)
        if not has_played or seat not in self._episodes:
            self._episodes[seat] = episode_ids(np.array([seed], np.uint64), np.array([seat]))
        return _card(self._agent, state, seed, self._episodes[seat])

    def restart_at(self, state: SpielState) -> None:
        """An observation holds the whole history, so there is nothing to forget."""


def _card(agent: Agent, state: SpielState, seed: int, episodes: Seeds | None = None) -> int:
    array = GameArray.of([state.deal.game])
    return int(ask(agent, array, array.all_rows, np.array([seed]), episodes)[0])


class PolicyAgent:
    """An OpenSpiel policy as an agent. It is shown a state that fits each observation."""

    def __init__(self, game: SpielGame, policy: Any, seed: int | None = 0) -> None:
        self._game, self._policy = game, policy
        self._rng = np.random.default_rng(checked_seed(seed))

    def probabilities(self, observations: Any, masks: Any) -> NDArray[np.float64]:
        observations = observation_array(observations, 2)
        chances = np.zeros(mask_array(masks, len(observations)).shape)
        for row, view in zip(chances, map(View, observations), strict=True):
            if differing := set(view.rules.differences(self._game.rules)) - {"loser_leads"}:
                raise InputError(
                    f"This policy is for {self._game.rules}: {', '.join(sorted(differing))} differ."
                )
            if view.pending is not None and self._game.setups["auto_capture"][0]:
                row[best_match(self._game.setups[0], int(view.pending), to_bits(view.legal))] = 1
                continue
            state = self._state_for(view)
            for card, chance in self._policy.action_probabilities(state).items():
                row[card] = chance
        return chances

    def _state_for(self, view: View) -> SpielState:
        if len(view.history) == view._game["lays"]:
            state = self._game.state_of(sample_game(view, np.random.default_rng(0)))
            if state.deal.game.view().history == view.history:
                return state
        raise InputError(
            "The policy's game has no such history: the position was typed, or someone made a "
            "pick that auto_capture would not. Play with auto_capture=True."
        )

    def act(self, observations: Any, masks: Any, seeds: Any = None) -> NDArray[np.int64]:
        chances = self.probabilities(observations, masks)
        seeds = self._rng.integers(1 << 63, size=len(chances)) if seeds is None else seeds
        return draw_cards(chances, np.ascontiguousarray(seeds, np.int64))
