"""One turn of a pass over a game in sequence form. Arrays are [information set, slot]."""

import numpy as np

from chinese_ten_env.engine.jit import kernel
from chinese_ten_env.engine.state import Array


@kernel
def spread_reach(before: Array, parents: Array, policy: Array, reach: Array) -> None:
    for index in range(len(policy)):
        for slot in range(policy.shape[1]):
            reach[index, slot] = before[parents[index]] * policy[index, slot]


@kernel
def back_up_best(values: Array, legal: Array, parents: Array, before: Array) -> None:
    """Add the value of each information set's best slot to the sequence that leads there."""
    for index in range(len(values)):
        best = -np.inf
        for slot in range(values.shape[1]):
            if legal[index, slot]:
                best = max(best, values[index, slot])
        before[parents[index]] += best


@kernel
def back_up_regrets(
    values: Array, legal: Array, parents: Array, before: Array, policy: Array, regrets: Array
) -> None:
    """Back up the policy's value, and move the policy on by regret matching+."""
    for index in range(len(values)):
        value = total = 0.0
        for slot in range(values.shape[1]):
            value += policy[index, slot] * values[index, slot]
        before[parents[index]] += value
        choices = 0
        for slot in range(values.shape[1]):
            if legal[index, slot]:
                regrets[index, slot] = max(regrets[index, slot] + values[index, slot] - value, 0.0)
                total, choices = total + regrets[index, slot], choices + 1
        for slot in range(values.shape[1]):
            policy[index, slot] = (
                regrets[index, slot] / total if total else legal[index, slot] / choices
            )
