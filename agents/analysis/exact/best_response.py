"""The exact best response to any agent, with suits kept apart unless it can't tell them apart."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from chinese_ten_env.core.cards import Card
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.sim.agents import Agent, takes_episodes

from ...evaluation.statistics import student_half_width
from ...players.compiled import compiled_policy
from ...players.population import members_of
from ...players.table import TablePlayer
from ..policies import chosen_cards, stated_policy
from .size import fits_whole, require_enumerable
from .tree import Tree, count_openings, draw_openings, openings

DEFAULT_OPENINGS = 20
_ROWS_AT_ONCE = 4096
# Of each batch, to see that an agent without `probabilities` is deterministic.
_ROWS_ASKED_TWICE = 512


def exact_gain(
    agent: Agent,
    name: str,
    rules: CompleteRules,
    most_openings: int = DEFAULT_OPENINGS,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[float], object] = lambda share: None,
) -> dict[str, Any]:
    """`gain`, `ci95`, `by_seat` and more. If the game is too large whole, it samples openings."""
    require_enumerable(
        rules, False, "Use --method search, or a shorter deck such as --rules short."
    )
    if fits_whole(rules):
        parts = [openings(rules)]
    else:
        parts = [[t] for t in draw_openings(rules, most_openings, np.random.default_rng(seed))]
    members = members_of(agent)
    if any(takes_episodes(each) and not hasattr(each, "probabilities") for _, each in members):
        raise InputError(
            f"{name} takes episodes, so its card may depend on more than the position. Give it a "
            "method probabilities(observations, masks), or use --method search."
        )
    merge_suits = not rules.table_size and all(_is_blind_to_suits(each) for _, each in members)
    results = []
    for done, part in enumerate(parts):
        tree = Tree(rules, part, merge_suits)
        mixed: list[Any] = [0.0] * len(tree.turns)
        for place, (share, member) in enumerate(members, start=done * len(members)):

            def report(within: float, place: int = place) -> None:
                progress((place + within) / len(parts) / len(members))

            # A member is drawn for the whole deal, so reaches mix, not the chances at each turn.
            for number, reach in enumerate(_reaches(tree, member, name, seed, threads, report)):
                reach *= share
                reach += mixed[number]
                mixed[number] = reach
        results.append(tree.values_and_gains(mixed))
    margins, gains = np.array(results).transpose(1, 0, 2)
    gain, half_width, seen = float(gains.mean()), 0.0, sum(map(len, parts))
    if seen < count_openings(rules):  # Drawn without replacement.
        half_width = float(
            student_half_width(gains.mean(axis=1)) * (1 - seen / count_openings(rules)) ** 0.5
        )
    return {
        "gain": gain,
        "ci95": [max(gain - half_width, 0.0), gain + half_width],
        "by_seat": gains.mean(axis=0).tolist(),
        "self_play": margins.mean(axis=0).tolist(),
        "openings": seen,
        "all_openings": count_openings(rules),
    }


def _is_blind_to_suits(agent: Agent) -> bool:
    """True of a sampled rank network, so long as no opening table allows a sweep."""
    compiled = compiled_policy(agent)
    return bool(compiled and compiled.temperature)


def _reaches(
    tree: Tree, agent: Agent, name: str, seed: int, threads: int, progress: Callable[[float], None]
) -> list[Array]:
    """The agent is asked only where its own earlier cards could have led it."""
    # Our own players keep no state, and their kernels release the GIL.
    threads = threads if compiled_policy(agent) or isinstance(agent, TablePlayer) else 1
    reaches: list[Array] = []
    total, done = sum(len(turn.hands) for turn in tree.turns), 0
    for number, turn in enumerate(tree.turns):
        policy = turn.legal.astype(np.float64)  # Right where there is one legal card.
        needed = tree.reach_before(number, reaches)[turn.parents] > 0
        if tree.rules.must_capture:
            needed &= turn.legal.sum(axis=1) > 1
        rows = np.flatnonzero(needed)
        batches = [rows[at : at + _ROWS_AT_ONCE] for at in range(0, len(rows), _ROWS_AT_ONCE)]
        with ThreadPoolExecutor(threads) as pool:
            each: Any = pool.map if threads > 1 else map
            for batch, chances in zip(
                batches, each(partial(_ask, tree, number, agent, name, seed), batches), strict=True
            ):
                policy[batch] = chances
                progress((done + batch[-1] + 1) / total)
        reaches.append(tree.reach(number, policy, reaches))
        done += len(policy)
    return reaches


def _ask(tree: Tree, number: int, agent: Agent, name: str, seed: int, rows: Array) -> Array:
    array, cards = tree.positions(number, rows)
    # Not for scripts: in playouts `counter` breaks some ties otherwise, by rounding.
    if (compiled := compiled_policy(agent)) and compiled.layers is not None:
        chances = [
            compiled.chances(array.setups, array.games, slot) for slot in cards.T[:-1].copy()
        ]
        by_card = np.column_stack([*chances, np.maximum(1 - sum(chances), 0)])
        # Where suits are merged, one slot stands for all its twins in the hand.
        twins = tree.twins[cards][:, :, None] >> cards[:, None, :] & 1
        return np.einsum("rst,rt->rs", twins, by_card) * tree.turns[number].legal[rows]
    if (policy := stated_policy(agent, name, array)) is not None:
        return np.take_along_axis(policy, cards, axis=1)
    rng = np.random.default_rng([seed, number, rows[0]])
    chosen = chosen_cards(agent, name, array, rng)
    again = rng.permutation(len(rows))[:_ROWS_ASKED_TWICE]
    second = chosen_cards(agent, name, array.take(again), rng)
    for index in np.flatnonzero(second != chosen[again]):
        raise InputError(
            f"{name} is not deterministic: at {array.game(again[index]).view()} it played "
            f"{Card(chosen[again[index]])} and then {Card(second[index])}. Give it a method "
            "probabilities(observations, masks), or use --method search."
        )
    return cards == chosen[:, None]
