"""Exact exploitability: what each seat's best response gains on an agent."""

from collections.abc import Callable
from functools import partial
from math import factorial
from typing import Any

import numpy as np

from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.sim.agents import Agent, takes_episodes
from chinese_ten_env.sim.array import GameArray

from ...evaluation.entrants import Entrant
from ...evaluation.pairings import Conditions
from ...evaluation.statistics import student_half_width
from ...evaluation.workers import Workers, with_threads
from ...players.asking import chosen_cards, policy_of
from ...players.network import TablePlayer, compiled_policy
from ...players.population import is_own_player, members_of
from ..policies import (
    Unpredictable,
    audit,
    known_picks,
    new_seeds,
    require_possible,
)
from .size import (
    NotEnumerable,
    Opening,
    count_openings,
    draw_openings,
    fits_whole,
    openings,
    require_enumerable,
)
from .walk import Policy, Walk

DEFAULT_OPENINGS = 20
# An agent whose picks are unknown must be asked about them in every order of the cards.
MAX_ORDERS = factorial(12)
# One wrong card refutes an agent that states no policy, so more deals find rarer slips.
_DEALS_TO_AUDIT, _DEALS_TO_AUDIT_STATED = 4096, 1024
_SHARE_ASKED_TWICE = 1 / 8


def audited_gain(
    entrant: Entrant,
    conditions: Conditions,
    most_openings: int,
    threads: int,
    progress: Callable[[float], object],
) -> dict[str, Any]:
    """As `exact_gain`, after checking that a user's agent plays real games by the same policy."""
    rules, seed, auto_capture = conditions.rules, conditions.seed, conditions.auto_capture
    agent = entrant.agent(rules, seed)
    _tables(agent, entrant.name, rules, most_openings, seed, auto_capture)  # Check the size first.
    for index, (_, member) in enumerate(members_of(agent)):
        is_stated = hasattr(member, "probabilities")
        if takes_episodes(member) and not is_stated:
            raise Unpredictable(
                f"{entrant.name} takes episodes, so its card may depend on more than the position. "
                "Give it a method probabilities(observations, masks)."
            )
        if not is_own_player(member):
            deals = _DEALS_TO_AUDIT_STATED if is_stated else _DEALS_TO_AUDIT
            audit(entrant, index, conditions, deals, may_use_seeds=False)
    return exact_gain(
        agent, entrant.name, rules, most_openings, seed, threads, progress, auto_capture
    )


def exact_gain(
    agent: Agent,
    name: str,
    rules: CompleteRules,
    most_openings: int | None = DEFAULT_OPENINGS,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[float], object] = lambda share: None,
    auto_capture: bool = False,
) -> dict[str, Any]:
    """The keys that the method "exact" adds to the result of `exploit`.

    A game that is too large to walk whole is sampled: `most_openings` tables, unless that is None.
    """
    tables = _tables(agent, name, rules, most_openings, seed, auto_capture)
    members, rng = members_of(agent), np.random.default_rng(seed)
    policies = [(share, _policy(member, name, rng)) for share, member in members]
    merge_suits = all(_ignores_suits(member, rules) for _, member in members)
    walk = Walk(rules, policies, known_picks(agent), auto_capture, merge_suits)
    # Our own players keep no state, and their kernels release the GIL.
    use_threads = all(compiled_policy(each) or type(each) is TablePlayer for _, each in members)
    with with_threads(Workers(), threads if use_threads else 1) as workers:
        margins, gains = walk.margins_and_gains(tables, workers, progress)
    gain, half_width, all_openings = float(gains.mean()), 0.0, count_openings(rules)
    if unseen := 1 - len(tables) / all_openings:  # The correction for a finite population.
        half_width = float(student_half_width(gains.mean(axis=1)) * unseen**0.5)
    return {
        "gain": gain,
        "ci95": [max(gain - half_width, 0.0), gain + half_width],
        "by_seat": gains.mean(axis=0).tolist(),
        "self_play": margins.mean(axis=0).tolist(),
        "openings": len(tables),
        "all_openings": all_openings,
    }


def _tables(
    agent: Agent, name: str, rules: CompleteRules, most: int | None, seed: int, auto_capture: bool
) -> list[Opening]:
    require_enumerable(rules, merge_suits=False)
    orders = 0 if auto_capture or known_picks(agent) else factorial(2 * rules.stock_size)
    if most is None or (fits_whole(rules) and orders * count_openings(rules) <= MAX_ORDERS):
        return openings(rules)
    tables = draw_openings(rules, most, np.random.default_rng(seed))
    if (orders := orders * len(tables)) > MAX_ORDERS:
        raise NotEnumerable(
            f"This game is too large to ask {name} for every pick: its cards can be laid in "
            f"{orders:.2g} orders, and the limit is {MAX_ORDERS:.2g}. Use a shorter deck, or "
            "--auto-capture to make its picks for it."
        )
    return tables


def _ignores_suits(agent: Agent, rules: CompleteRules) -> bool:
    """True of a solved policy, and of a sampled rank network if no opening table allows a sweep."""
    compiled = compiled_policy(agent)
    is_sampled = bool(compiled and compiled.temperature and known_picks(agent))
    return type(agent) is TablePlayer or (is_sampled and not rules.table_size)


def _policy(agent: Agent, name: str, rng: np.random.Generator) -> Policy:
    compiled = compiled_policy(agent) if known_picks(agent) else None
    return compiled or partial(_ask, agent, name, rng)


def _ask(agent: Agent, name: str, rng: np.random.Generator, array: GameArray) -> Array:
    """An agent that states no policy is asked some positions twice, to catch it using chance."""
    policy = policy_of(agent, name, array, new_seeds(array, rng))
    if not hasattr(agent, "probabilities"):
        rows = rng.permutation(len(policy))[: max(int(_SHARE_ASKED_TWICE * len(policy)), 512)]
        again = array.take(rows)
        cards = chosen_cards(agent, name, again, new_seeds(again, rng))
        require_possible(name, again, policy[rows], cards)
    return policy
