"""Advice in a fraction of a second, for hints and reviews: by the playouts of our searches."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache

import numpy as np

from chinese_ten_env import Agent, View
from chinese_ten_env.core.machine import usable_cores
from chinese_ten_env.core.rules import CompleteRules

from ...kernels.likelihood import OpponentModel
from ...kernels.playouts import RolloutPolicy
from ...kernels.scripts import COUNTER
from ...players.factory import default_agent, make_agent
from ...players.network import NetworkPlayer, compiled_policy, unsampled
from ...players.search import SearchPlayer
from .estimates import SWAPS, Advice, inferred, ranked
from .threats import threats_in
from .wording import plays_alike

# Work is counted, not timed, so that a seed gives the same advice. It is in microseconds of a core.
HINT_WORK = 300_000
_FEWEST_SAMPLES, _MOST_SAMPLES = 48, 4000
_WORK_OF_A_SCRIPT, _WEIGHTS_A_MICROSECOND = 0.25, 2500


def playouts_of(agent: Agent, rules: CompleteRules) -> RolloutPolicy | None:
    """If it is one of our scripts, rank networks or searches."""
    policy = agent.playouts() if isinstance(agent, SearchPlayer) else compiled_policy(agent)
    if policy and policy.layers and not policy.opponent_model:
        return replace(unsampled(agent).guide.playouts(), temperature=policy.temperature)
    return policy and replace(
        policy, opponent_model=policy.opponent_model or usual_playouts(rules).opponent_model
    )


@lru_cache(maxsize=64)
def usual_playouts(rules: CompleteRules) -> RolloutPolicy:
    agent = make_agent(default_agent(rules), rules.players, rules)
    return agent.guide.playouts() if isinstance(agent, NetworkPlayer) else RolloutPolicy(COUNTER)


def reader_for(agent: Agent, rules: CompleteRules) -> OpponentModel | None:
    """What infers the hands where `agent` plays on: its own rank network, or else the usual."""
    return (playouts_of(agent, rules) or usual_playouts(rules)).opponent_model


def quick_advice(
    view: View, policy: RolloutPolicy, seed: int = 0, work: float = HINT_WORK
) -> Advice:
    position = inferred(view, policy.opponent_model, seed)
    twins = [next(c for c in view.legal if plays_alike(view, c, card)) for card in view.legal]
    cards, places = np.unique(np.array(twins, np.int64), return_inverse=True)
    samples = int(work / len(cards) / _work_of_a_playout(view, policy))
    worlds = position.sample(min(max(samples, _FEWEST_SAMPLES), _MOST_SAMPLES), 0, SWAPS)
    with ThreadPoolExecutor(cores := min(usable_cores(), 8)) as threads:
        parts = threads.map(
            lambda part: policy.margins(position.setups, part, cards), np.array_split(worlds, cores)
        )
        margins = np.hstack(list(parts))[places]
    threats = threats_in(worlds, view.players, view.rules.stock_size)
    return Advice(ranked(view, margins, margins), len(worlds), False, threats)


def _work_of_a_playout(view: View, policy: RolloutPolicy) -> float:
    rounds = max(min(len(view.hand), policy.rounds + 1 if policy.critic else len(view.hand)), 1)
    decision = _WORK_OF_A_SCRIPT
    if policy.layers:
        decision += (policy.layers.first.size + policy.layers.own.size) / _WEIGHTS_A_MICROSECOND
    return rounds * view.players * decision
