"""`solve`: an equilibrium of a two-player short deck."""

import math
import numbers
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env.core.errors import InputError, brief, whole_number
from chinese_ten_env.core.rules import RulesLike, resolve_rules

from ...evaluation.reports import rules_entry
from ...kernels.sequence_form import write_keys
from ...models.policy_table import TABLE_KIND, PolicyTable
from ...models.weights import Weights
from ...players.network import TablePlayer
from .best_response import exact_gain
from .cfr import CFRPlus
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

    `out` becomes an agent spec. `progress` is told each row of the result's `convergence`.
    """
    complete = resolve_rules(rules, 2)
    iterations = whole_number("iterations", iterations, 1, MAX_ITERATIONS)
    if not (isinstance(target, numbers.Real) and 0 <= target < math.inf):
        raise InputError(f"target must be 0 or more, such as 0.001, not {brief(target)}.")
    require_enumerable(complete, True, "Use a shorter deck, such as --rules short.")
    if complete.hand_size < 2:
        raise InputError("With hands of one card there is no play to solve for. Raise hand_size.")
    if not isinstance(out, str | os.PathLike | None):
        raise InputError(f"out is a file, such as nash.safetensors, not {brief(out)}.")
    if out is not None:
        _check_out(Path(out))
    started = time.perf_counter()
    tree = Tree(complete)
    solver, convergence, due = CFRPlus(tree), [], 1
    while True:
        while solver.iterations < due:
            solver.iterate()
        # As the file will hold it.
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
    # The policy takes no notice of picks, so leaving the dearer match gains nothing on it. The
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


def _check_out(path: Path) -> None:
    """Fail before the work, and replace nothing but an earlier solution."""
    if path.exists():
        with suppress(InputError):
            if path.is_file() and Weights.load(path).network.kind == TABLE_KIND:
                return
        raise InputError(
            f"{path} exists and is no solved policy. Name a new file, such as nash.safetensors."
        )
    if path.suffix.lower() != ".safetensors":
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
