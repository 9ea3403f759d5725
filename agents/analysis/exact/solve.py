"""`solve`: an equilibrium of a two-player short deck, by CFR+."""

import math
import numbers
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env.core.errors import InputError, brief, whole_number
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import RulesLike, resolve_rules

from ...evaluation.reports import rules_entry
from ...kernels.sequence_form import back_up_regrets, write_keys
from ...models.inference import PolicyTable
from ...models.weights import TABLE_KIND, Weights
from ...players.network import TablePlayer
from ...storage import require_replaceable
from .best_response import exact_gain
from .size import require_enumerable
from .tree import Policy, Tree

SOLVE_VERSION = 1
MAX_ITERATIONS = 1_000_000


def solve(
    rules: RulesLike = "short",
    out: str | os.PathLike[str] | None = None,
    *,
    target: float = 1e-5,
    iterations: int = 10_000,
    progress: Callable[[dict[str, Any]], object] | None = None,
) -> dict[str, Any]:
    """Run CFR+ until the exploitability is `target` points a deal or less, or for `iterations`.

    `out` becomes an agent spec. `progress` is called with each row of the result's `convergence`.
    """
    complete = resolve_rules(rules, 2)
    iterations = whole_number("iterations", iterations, 1, MAX_ITERATIONS)
    if not (isinstance(target, numbers.Real) and 0 <= target < math.inf):
        raise InputError(f"target must be 0 or more, such as 0.001, not {brief(target)}.")
    require_enumerable(complete, merge_suits=True)
    if complete.hand_size < 2:
        raise InputError("With hands of one card there is no play to solve for. Raise hand_size.")
    if out is not None:
        _check_out(out)
    started = time.perf_counter()
    tree = Tree(complete)
    solver, convergence, due = CFRPlus(tree), [], 1
    while True:
        while solver.iterations < due:
            solver.iterate()
        # Measure the policy in float32, as the file will hold it.
        policy = [chances.astype(np.float32) for chances in solver.average_policy()]
        stored = [chances / chances.sum(axis=1, keepdims=True, dtype=float) for chances in policy]
        margins, gains = tree.values_and_gains(tree.reaches(stored))
        figures = {"value": float(margins[0]), "exploitability": float(gains.mean())}
        figures |= {"iterations": due, "seconds": time.perf_counter() - started}
        convergence.append(figures)
        if progress:
            progress(figures)
        if figures["exploitability"] <= target or due == iterations:
            break
        due = min(math.ceil(1.4 * due), iterations)
    weights = _as_table(tree, policy).weights(complete, due)
    if out is not None:
        weights.save(out)
    # The policy ignores picks, so leaving the more valuable match gains nothing on it. The
    # exception is a pick between two fives of the opening table, which can decide their bonus.
    if complete.red_five_bonus and complete.table_size >= 2:
        found = exact_gain(TablePlayer("the policy", weights), "the policy", complete, None)
        figures = figures | {"exploitability": found["gain"]}
    return {
        "version": SOLVE_VERSION,
        "rules": rules_entry(complete),
        **figures,
        "information_sets": sum(map(len, policy)),
        "out": None if out is None else os.fspath(out),
        "convergence": convergence,
    }


class CFRPlus:
    """Regret matching+ with alternating updates (Tammelin, 2014).

    Iteration t has the weight t² in the average, as Brown and Sandholm (2019) advise.
    """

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
    ones = np.ones((legal.shape[1], 1))  # Over so short an axis, a product is faster than a sum.
    weights = np.where(weights @ ones > 0, weights, legal)
    return np.asarray(weights / (weights @ ones))


def _check_out(out: object) -> None:
    """Fail before the work, and replace nothing but an earlier solution."""
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out is a file, such as nash.safetensors, not {brief(out)}.")
    path = Path(out)
    require_replaceable(path, "solution", lambda p: Weights.load(p).network.kind == TABLE_KIND)
    if not path.exists() and path.suffix.lower() != ".safetensors":
        raise InputError(f"The policy is saved as safetensors. Name it {path.stem}.safetensors.")
    path.parent.mkdir(parents=True, exist_ok=True)


def _as_table(tree: Tree, policy: Policy) -> PolicyTable:
    keys = [np.empty(len(turn.hands), np.uint64) for turn in tree.turns]
    for turn, own in zip(tree.turns, keys, strict=True):
        write_keys(turn.games, tree.twins, turn.first, turn.hands, own)
    slots = tree.rules.hand_size
    chances = np.concatenate(
        [np.pad(part, ((0, 0), (0, slots - part.shape[1]))) for part in policy]
    )
    all_keys = np.concatenate(keys)
    order = all_keys.argsort()
    return PolicyTable(all_keys[order], chances[order], tree.twins)
