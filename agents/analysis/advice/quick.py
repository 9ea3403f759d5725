"""Advice in a fraction of a second, for hints and reviews: by the playouts of our searches."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from chinese_ten_env import Agent, View
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import stream
from chinese_ten_env.core.threads import usable_cores

from ...kernels.information_set import InformationSet
from ...kernels.playouts import RolloutPolicy
from ...players.compiled import compiled_policy
from ...players.lookahead import LookaheadPlayer
from ...players.network import unsampled
from ...players.specs import default_agent, make_agent
from .estimates import Advice, ranked
from .threats import threats_in
from .wording import plays_alike

# Work is counted, not timed, so that a seed gives the same advice. It is in microseconds of a core.
HINT_WORK = 300_000
_FEWEST_SAMPLES, _MOST_SAMPLES = 48, 4000
_WORK_OF_A_SCRIPT, _WEIGHTS_A_MICROSECOND = 0.25, 2500


def playouts_of(agent: Agent, name: str) -> RolloutPolicy | None:
    """If it is one of our scripts, rank networks or searches.

    Only the shipped networks are known to have a critic in points and a belief head.
    """
    if isinstance(agent, LookaheadPlayer):
        return agent._rollout_policy()
    network = unsampled(agent)
    if (policy := compiled_policy(network)) and name.lower().partition("~")[0] == "ppo":
        rules = network._weights.rules
        return playouts_of(make_agent("expert", rules.players, rules), "expert")
    return policy


def usual_playouts(rules: CompleteRules) -> RolloutPolicy:
    name = default_agent(rules)
    policy = playouts_of(make_agent(name, rules.players, rules), name)
    assert policy
    return policy


def quick_advice(
    view: View, policy: RolloutPolicy, seed: int = 0, work: float = HINT_WORK
) -> Advice:
    position = InformationSet(view.observation)
    position.infer(policy.layers if policy.critic else None)
    twins = [next(c for c in view.legal if plays_alike(view, c, card)) for card in view.legal]
    cards, places = np.unique(np.array(twins, np.int64), return_inverse=True)
    samples = int(work / len(cards) / _work_of_a_playout(view, policy))
    key = stream(seed, "advice", np.zeros(1, np.int64))[0]
    worlds = position.sample(min(max(samples, _FEWEST_SAMPLES), _MOST_SAMPLES), key, 0)
    with ThreadPoolExecutor(cores := min(usable_cores(), 8)) as threads:
        parts = threads.map(
            lambda part: policy.margins(position.setups, part, cards), np.array_split(worlds, cores)
        )
        margins = np.hstack(list(parts))[places]
    threats = threats_in(worlds, view.players, view.rules.stock_size)
    return Advice(ranked(view, margins, margins), len(worlds), False, threats)


def _work_of_a_playout(view: View, policy: RolloutPolicy) -> float:
    rounds = max(min(len(view.hand), policy.rounds or len(view.hand)), 1)
    decision = _WORK_OF_A_SCRIPT
    if policy.layers:
        decision += (policy.layers.first.size + policy.layers.own.size) / _WEIGHTS_A_MICROSECOND
    return rounds * view.players * decision
