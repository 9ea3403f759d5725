"""Asking any agent for its policy."""

from typing import Any

import numpy as np

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.sim.agents import Agent, AgentFailure, ask, failure_reason
from chinese_ten_env.sim.array import GameArray

from ..evaluation.failures import locate
from ..players.population import is_own_player


def stated_policy(agent: Any, name: str, array: GameArray) -> Array | None:
    """The agent's checked `probabilities` for each game's mover; None if it offers none."""
    if not hasattr(agent, "probabilities"):
        return None
    observations, masks = array.observe(array.all_rows)
    if is_own_player(agent):
        return np.asarray(agent.probabilities(observations, masks))
    try:
        policy = np.array(agent.probabilities(observations, masks.copy()), np.float64)
    except (Exception, SystemExit) as error:
        raise InputError(f"{name} failed in probabilities. {failure_reason(error)}") from error
    if (
        policy.shape == masks.shape
        and (policy >= 0).all()
        and not (policy[masks == 0] > 1e-6).any()
    ):
        totals = (policy := policy * masks).sum(axis=1, keepdims=True)
        if np.allclose(totals, 1, atol=1e-3):
            return policy / totals
    raise InputError(
        f"{name} gave unusable probabilities. Return an array of shape {masks.shape} whose rows "
        "add up to 1, with 0 for the illegal cards."
    )


def chosen_cards(
    agent: Agent,
    name: str,
    array: GameArray,
    rng: np.random.Generator,
    episodes: Array | None = None,
) -> Array:
    """One card for each game's mover, with new seeds."""
    try:
        return ask(
            agent, array, array.all_rows, rng.integers(1 << 63, size=len(array.games)), episodes
        )
    except AgentFailure as failure:
        raise located(failure, agent, name, array) from failure


def located(failure: AgentFailure, agent: Agent, name: str, array: GameArray) -> InputError:
    row, reason = locate(failure, agent, array)
    return InputError(f"{name} failed at {array.game(row).view()}. {reason}")
