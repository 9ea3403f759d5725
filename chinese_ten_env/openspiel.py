"""Our agents as OpenSpiel's policies and bots, and its policies as our agents.

Importing this also registers the game `chinese_ten` with OpenSpiel.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    import pyspiel
    from open_spiel.python import policy
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "This needs the 'openspiel' extra. In the project's folder, run: "
        'pip install ".[openspiel]"'
    ) from error

from .core.cards import to_bits
from .core.errors import InputError, brief
from .core.observations import mask_array, observation_array
from .core.seeding import checked_seed, draw_cards, episode_ids
from .core.view import View
from .engine.matching import best_match
from .envs.openspiel import SpielGame, SpielState
from .sim.agents import Agent, Seeds, ask, checked_agent, takes_episodes
from .sim.array import GameArray
from .sim.batch import sample_game

__all__ = ["AgentBot", "AgentPolicy", "PolicyAgent"]

_MAX_TABULATED_DECK = 8
_SEEDS_COMPARED = 8


def _over_legal(chances: Mapping[int, Any], legal: list[int]) -> dict[int, float]:
    """Probabilities renormalised over the legal cards; uniform if those have no mass."""
    mass = np.array([float(chances.get(card, 0)) for card in legal])
    if not (np.isfinite(mass) & (mass >= 0)).all():
        raise InputError(f"The policy gave {brief(mass.tolist())}. Probabilities are from 0 to 1.")
    mass += not mass.any()
    return dict(zip(legal, (mass / mass.sum()).tolist(), strict=True))


class AgentPolicy(policy.Policy):
    """An agent as a policy. One without `probabilities` must be deterministic."""

    def __init__(self, game: SpielGame, agent: Agent) -> None:
        super().__init__(game, list(range(game.num_players())))
        self._agent = checked_agent(agent, "The agent")
        if takes_episodes(agent) and not hasattr(agent, "probabilities"):
            raise InputError("This agent plays by episodes, which no policy can. Use AgentBot.")

    def action_probabilities(
        self, state: SpielState, player_id: int | None = None
    ) -> dict[int, float]:
        legal = state.legal_actions()
        if hasattr(self._agent, "probabilities"):
            observation, mask = state.deal.game.observe()
            chances = self._agent.probabilities(observation[None], mask[None])[0]
            return _over_legal(dict(enumerate(chances)), legal)
        card, *others = set(_cards(self._agent, state, range(_SEEDS_COMPARED if legal[1:] else 1)))
        if others:
            raise InputError(
                "This agent chooses at random, so its policy is unknown. "
                "Give it probabilities(observations, masks), or use AgentBot."
            )
        return _over_legal({card: 1}, legal)


class AgentBot(pyspiel.Bot):
    """An agent as a bot, for any seat."""

    def __init__(self, agent: Agent, seed: int | None = 0) -> None:
        pyspiel.Bot.__init__(self)
        self._agent = checked_agent(agent, "The agent")
        self._rng = np.random.default_rng(checked_seed(seed))
        self._episodes: dict[int, Seeds] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return AgentBot, (self._agent,), vars(self)

    def step(self, state: SpielState) -> int:
        seed, seat = int(self._rng.integers(1 << 63)), state.current_player()
        has_played = any(move.seat == 0 for move in state.deal.game.view().history)
        if not has_played or seat not in self._episodes:
            self._episodes[seat] = episode_ids(np.array([seed], np.uint64), np.array([seat]))
        return _cards(self._agent, state, [seed], self._episodes[seat])[0]

    def restart_at(self, state: SpielState) -> None:
        """An observation holds the whole history, so there is nothing to forget."""


def _cards(
    agent: Agent, state: SpielState, seeds: Sequence[int], episodes: Seeds | None = None
) -> list[int]:
    array = GameArray.of([state.deal.game] * len(seeds))
    return ask(agent, array, array.all_rows, np.array(seeds), episodes).tolist()


class PolicyAgent:
    """An OpenSpiel policy as an agent. It is shown a state that fits each observation."""

    def __init__(self, game: SpielGame, policy: Any, seed: int | None = 0) -> None:
        self._game, self._policy = game, policy
        self._rng = np.random.default_rng(checked_seed(seed))

    def __getstate__(self) -> dict[str, Any]:
        """OpenSpiel can't pickle its C++ policies, so they go as tables."""
        if isinstance(self._policy, pyspiel.TabularPolicy):
            return vars(self) | {"_policy": self._policy.policy_table()}
        if not isinstance(self._policy, pyspiel.Policy):
            return vars(self)
        if len(self._game.rules.deck) > _MAX_TABULATED_DECK:
            raise InputError(
                "OpenSpiel can't copy this C++ policy, and its game is too large to tabulate. "
                "Use a pyspiel.TabularPolicy, or a policy from open_spiel.python."
            )
        table = {
            name: list(self._policy.action_probabilities(state).items())
            for name, state in self._game.choices.items()
        }
        return vars(self) | {"_policy": table}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if type(self._policy) is dict:
            self._policy = pyspiel.TabularPolicy(self._policy)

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
            legal = state.legal_actions()
            given = self._policy.action_probabilities(state) if len(legal) > 1 else {}
            row[legal] = list(_over_legal(given, legal).values())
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
