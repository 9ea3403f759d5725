"""Checking that an agent really plays by a policy, and by the one that it states."""

import time

import numpy as np

from chinese_ten_env.core.cards import DECK_SIZE, Card
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.seeding import episode_ids
from chinese_ten_env.sim.agents import Agent
from chinese_ten_env.sim.array import GameArray

from ..evaluation.entrants import Entrant
from ..evaluation.pairings import Conditions
from ..global_rngs import seeded_global_rngs
from ..players.asking import chosen_cards, policy_of
from ..players.base import RandomPlayer, ScriptedPlayer
from ..players.network import NetworkPlayer, SampledPlayer, TablePlayer, unsampled
from ..players.population import members_of
from ..players.search import SearchPlayer

_COPIES = 8


class Unpredictable(InputError):
    """An agent's play depends on more than the position, such as memory or hidden chance."""


def known_picks(agent: Agent) -> str | None:
    """How one of our players picks: "greedy" or "uniform". None for any other agent."""
    kinds = set[str | None]()
    for _, member in members_of(agent):
        kind, network = type(member), unsampled(member)  # A subclass may do anything.
        is_greedy = kind in (ScriptedPlayer, TablePlayer, SearchPlayer) or (
            kind in (NetworkPlayer, SampledPlayer) and network.weights.auto_capture
        )
        kinds.add("greedy" if is_greedy else "uniform" if kind is RandomPlayer else None)
    return kinds.pop() if len(kinds) == 1 else None


def new_seeds(array: GameArray, rng: np.random.Generator) -> Array:
    return rng.integers(1 << 63, size=len(array.games))


def require_possible(name: str, array: GameArray, policy: Array, cards: Array) -> None:
    """Refuse an agent that chose `cards`, but other cards, as in `policy`, another time."""
    for row in np.flatnonzero(policy[array.all_rows, cards] == 0).tolist():
        raise Unpredictable(
            f"{name} is not deterministic: at {array.game(row).view()} it played "
            f"{Card(cards[row])} and then {Card(policy[row].argmax())}. Give it a method "
            "probabilities(observations, masks)."
        )


def audit(
    entrant: Entrant, member: int, conditions: Conditions, deals: int, may_use_seeds: bool
) -> float:
    """Play games of self-play, then ask a new copy about each position alone, and compare.

    That catches memory, chance, a style drawn by the constructor, and `probabilities` that `act`
    does not follow. Returns the seconds that the agent takes for one position.
    """
    rules, name, rng = conditions.rules, entrant.name, np.random.default_rng(conditions.seed)

    def new_copy() -> Agent:
        return members_of(entrant.agent(rules, int(rng.integers(1 << 32))))[member][1]

    decisions = []
    with seeded_global_rngs(conditions.seed % 2**32):
        for numbers in np.array_split(np.arange(deals), _COPIES):
            array, agents = conditions.deal(numbers), [new_copy() for _ in range(rules.players)]
            keys = new_seeds(array, rng).astype(np.uint64)
            while len(live := array.running()):
                seat = array.mover[live[0]]
                rows = live[array.mover[live] == seat]
                part = array.take(rows)
                seeds, episodes = new_seeds(part, rng), episode_ids(keys[rows], part.mover)
                cards = chosen_cards(agents[seat], name, part, seeds, episodes)
                decisions.append((part.games, seeds, episodes, cards))
                array.apply(rows, cards)
        games, seeds, episodes, cards = map(np.concatenate, zip(*decisions, strict=True))
        array, agent = GameArray(games, array.setups, rules), new_copy()
        choices = np.flatnonzero(array.observe(array.all_rows)[1].sum(axis=1) > 1)
        if not len(choices):
            return 0.0
        # Late positions come first, so that it can't remember what led to them.
        order = choices[np.lexsort([rng.random(len(choices)), -games["lays"][choices]])]
        policy = np.zeros((len(games), DECK_SIZE))
        seeds = seeds if may_use_seeds else new_seeds(array, rng)
        started = time.perf_counter()
        policy[order] = policy_of(agent, name, array.take(order), seeds[order])
        seconds = (time.perf_counter() - started) / len(order)
    choices = choices[episodes[choices].argsort(kind="stable")]
    if not hasattr(agent, "probabilities"):
        require_possible(name, array.take(choices), policy[choices], cards[choices])
    elif not _could_be_drawn(policy[choices], cards[choices], episodes[choices]):
        raise Unpredictable(
            f"{name} does not play as its probabilities say. Make act draw from them."
        )
    return seconds


def _could_be_drawn(policy: Array, cards: Array, episodes: Array) -> bool:
    """Test how often the likeliest card was played, the next likeliest and so on.

    The counts are split by the episode's previous choice, so that memory shows too. By
    Bernstein's inequality, a true policy fails a count less than once in ten million times.
    """
    order = np.argsort(-policy, axis=1, kind="stable")
    chances, played = np.take_along_axis(policy, order, axis=1), order == cards[:, None]
    before = np.where(episodes == np.roll(episodes, 1), np.roll(played.argmax(axis=1), 1), -1)
    groups = before == np.unique(before)[:, None]
    excess, variance = groups @ (played - chances), groups @ np.abs(chances * (1 - chances))
    return bool(chances[played].all() and (np.abs(excess) < 6 * np.sqrt(variance) + 12).all())
