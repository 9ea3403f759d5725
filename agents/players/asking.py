"""Asking any agent what it would play in imagined positions, as inference and search must."""

import traceback
from typing import Any, NamedTuple

import numpy as np

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import agent_seeds
from chinese_ten_env.core.view import View
from chinese_ten_env.sim.agents import Agent, AgentFailure, ask, failure_reason, play_out
from chinese_ten_env.sim.array import GameArray

from ..kernels.playouts import Playouts, RolloutPolicy
from ..kernels.scripts import NETWORK
from .base import one_hot
from .network import compiled_policy
from .population import is_own_player


class AgentPolicy(NamedTuple):
    """Does what a `RolloutPolicy` does, by asking an agent about whole batches."""

    agent: Agent
    name: str
    rules: CompleteRules

    def chances(self, setups: Array, games: Array, card: int) -> Array:
        array = GameArray(games, setups, self.rules)
        seeds = agent_seeds(games["hands"].sum(axis=1).view(np.uint64), array.mover + games["lays"])
        return policy_of(self.agent, self.name, array, seeds)[:, card]

    def play(self, setups: Array, worlds: Array, cards: Array, scripts: object = None) -> Playouts:
        array = GameArray(np.tile(worlds, len(cards)), setups, self.rules)
        keys, firsts = array.games["key"].copy(), cards.repeat(len(worlds))
        array.apply(array.all_rows, firsts, stop_at_deal_end=True)
        play_in_every_seat(self.agent, self.name, array, keys, keys + firsts.astype(np.uint64))
        margins = self.rules.margin(array.games["points"][:, : array.players].astype(np.int64))
        return Playouts(margins.reshape(len(cards), len(worlds), -1))


Policy = RolloutPolicy | AgentPolicy


def script_of(policy: Policy) -> int:
    return policy.script if isinstance(policy, RolloutPolicy) and not policy.layers else NETWORK


def as_policy(agent: Agent, name: str, rules: CompleteRules) -> Policy:
    """Our scripts and rank networks run in kernels."""
    return compiled_policy(agent) or AgentPolicy(agent, name, rules)


def chosen_cards(
    agent: Agent, name: str, array: GameArray, seeds: Array, episodes: Array | None = None
) -> Array:
    """One card for each game's mover."""
    try:
        return ask(agent, array, array.all_rows, seeds, episodes)
    except AgentFailure as failure:
        raise located(failure, agent, name, array) from failure


def play_in_every_seat(
    agent: Agent, name: str, array: GameArray, keys: Array, episode_keys: Array
) -> None:
    """To the end of the deal."""
    seating = np.zeros((len(keys), array.players), np.int64)
    try:
        play_out(array, [agent], seating, keys, stop_at_deal_end=True, episode_keys=episode_keys)
    except AgentFailure as failure:
        raise located(failure, agent, name, array) from failure


def policy_of(agent: Any, name: str, array: GameArray, seeds: Array) -> Array:
    """Probabilities[game, card]. An agent without that method gives one card, by `seeds`."""
    if not hasattr(agent, "probabilities"):
        return one_hot(chosen_cards(agent, name, array, seeds))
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


def located(failure: AgentFailure, agent: Agent, name: str, array: GameArray) -> InputError:
    """The error for a failure, naming the position that caused it."""
    row, reason = locate(failure, agent, array)
    return InputError(f"{name} failed at {array.game(row).view()}. {reason}")


def locate(failure: AgentFailure, agent: Agent, array: GameArray) -> tuple[int, str]:
    """The row of a batch that made the agent fail, and the reason."""
    rows, seeds, reason = failure.rows, failure.seeds, failure.reason
    if failure.row is not None or failure.__cause__ is None:
        return failure.row or 0, reason
    observations = array.observe(rows)[0]
    # A function still holds its View. That finds the row even if it would not fail twice.
    for frame, _ in traceback.walk_tb(failure.__cause__.__traceback__):
        for view in (value for value in frame.f_locals.values() if isinstance(value, View)):
            if (same := (observations == view.observation).all(axis=1)).any():
                return int(rows[same.argmax()]), reason
    for index, row in enumerate(rows.tolist()):
        one = slice(index, index + 1)
        episodes = None if failure.episodes is None else failure.episodes[one]
        try:
            ask(agent, array, rows[one], seeds[one], episodes)
        except AgentFailure as alone:
            if alone.row is None:
                return row, reason
    together = f"It had {len(rows)} positions at once and fails on none alone; this is the first."
    return int(rows[0]), f"{reason} {together}"
