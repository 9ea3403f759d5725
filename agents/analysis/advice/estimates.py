"""What each legal card is worth, with intervals: the search plays them all out equally often.

A world is a determinization, which the manual calls a layout. `value_cards` lets any agent finish
the deal. `quick_advice`, for hints and reviews, lets a critic cut compiled playouts short.
"""

import copy
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from chinese_ten_env import Agent, Card, View
from chinese_ten_env.core.cards import RANKS
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.machine import usable_cores
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.view import stock_left

from ...evaluation.statistics import student_half_width
from ...kernels.playouts import RolloutPolicy
from ...players.aims import WinChances
from ...players.asking import as_policy
from ...players.guide import Guide, NetworkGuide, default_guide
from ...players.network import compiled_policy, unsampled
from ...players.posterior import Posterior, Worlds
from ...players.search import MAX_SAMPLES, Search, SearchPlayer, distinct_cards
from ...players.specs import name_of
from .position import Position

MIN_SAMPLES = 16
PATIENCE_SECONDS = 10.0
# Budgets count work, not time, so that a seed gives the same advice on every machine.
_DEFAULT_DECISIONS, _MOST_DEFAULT_SAMPLES = 300_000, 10_000
HINT_WORK = 300_000
"""In microseconds of a typical core."""
_WORK_OF_A_SCRIPT, _WEIGHTS_A_MICROSECOND = 0.25, 2500
_FEWEST_QUICK_SAMPLES, _MOST_QUICK_SAMPLES = 48, 4000
_SAMPLES_AT_ONCE, _ROUNDS_FOR_THREATS = 256, 40
_CRITICS_ERROR = 0.005
"""Half the 95% interval of a critic's error in a gap, as a share of the deck's points."""
_MOST_TURNS_TO_PLAY_OUT = 10
"""With so few turns left, playouts to the deal's end are more precise than a critic."""
_SWAPS = 100
"""Metropolis steps between two worlds of one chain: enough to treat them as independent."""


class Estimate(NamedTuple):
    """A mean, and half the width of its 95% interval."""

    mean: float
    half_width: float

    @property
    def interval(self) -> list[float]:
        return [self.mean - self.half_width, self.mean + self.half_width]


class CardAdvice(NamedTuple):
    card: Card
    margin: Estimate
    gap: Estimate
    """This card's margin less the best card's, world by world."""
    win: Estimate | None = None
    """With an aim: the probability of a win, and below, its gap to the best card's."""
    win_gap: Estimate | None = None


class Advice(NamedTuple):
    cards: list[CardAdvice]
    """Best first."""
    threats: list[float]
    """By rank: how often another player holds it, or flips it before the mover's next turn."""
    samples: int
    posterior: Posterior
    cut_short: bool = False
    """Whether a slow agent ran out of time before the default number of samples."""

    def of(self, card: Card) -> CardAdvice:
        return next(row for row in self.cards if row.card == card)


def value_cards(
    position: Position,
    agent: Agent,
    samples: int | None,
    seed: int = 0,
    aim: str = "points",
    cards: Sequence[Card] = (),
) -> Advice:
    """The mover's margin in this deal after each of `cards`, with `agent` in every seat.

    By default they are all the legal cards. If the mover's pile is unknown, the margin is of the
    points that are still in play.
    """
    view, rules = position.view, position.rules
    cards = cards or view.legal
    decisions = len(cards) * max(len(view.hand), 1) * view.players
    wanted = min(round(_DEFAULT_DECISIONS // decisions, -2), _MOST_DEFAULT_SAMPLES)
    if samples is not None:
        wanted = whole_number("samples", samples, MIN_SAMPLES, MAX_SAMPLES)
    guide = compiled_guide(agent, rules) or default_guide(rules)
    posterior = Posterior(view, guide.opponents, np.random.default_rng(seed))
    search = Search(posterior, as_policy(agent, name_of(agent), rules))
    worlds: list[Array] = []
    rounds, done, started = [], 0, None
    while done < wanted:
        # The rounds grow, so that a slow agent is noticed early.
        size = min(max(done, MIN_SAMPLES), _SAMPLES_AT_ONCE, wanted - done)
        sampled, done = posterior.sample(size, _SWAPS), done + size
        rounds.append(search.play(np.array(cards, np.int64), sampled).margins)
        if len(worlds) < _ROUNDS_FOR_THREATS:
            worlds.append(sampled.games)
        started = started or time.monotonic()  # The first round may have had to compile.
        if samples is None and time.monotonic() - started > PATIENCE_SECONDS:
            break
    margins = np.roll(np.concatenate(rounds, axis=1), -view._seat, axis=2)
    own = margins[..., 0]
    if not position.piles_known:
        own = own - view.points[0] + sum(map(view.value, view.gone)) / view.players
    ranked = _ranked(cards, own, None if aim == "points" else WinChances(aim, view)(margins))
    return Advice(ranked, _threats(view, np.concatenate(worlds)), done, posterior, done < wanted)


def quick_advice(view: View, guide: Guide, seed: int = 0, work: float = HINT_WORK) -> Advice:
    """For a guide whose playouts are compiled."""
    posterior = Posterior(view, guide.opponents, np.random.default_rng(seed))
    rollout, (cards, places) = cast(RolloutPolicy, guide.rollout), distinct_cards(view)
    if stock_left(view) <= _MOST_TURNS_TO_PLAY_OUT:
        rollout = replace(rollout, critic=None)
    samples = int(work / len(cards) / _work_of_a_playout(view, rollout))
    samples = min(max(samples, _FEWEST_QUICK_SAMPLES), _MOST_QUICK_SAMPLES)
    worlds = posterior.sample(samples, _SWAPS)
    with ThreadPoolExecutor(cores := min(usable_cores(), 8)) as threads:
        parts = map(Worlds, *(np.array_split(each, cores) for each in worlds))
        played = list(threads.map(partial(Search(posterior, rollout).play, cards), parts))
    margins = np.hstack([part.without_luck(view._seat) for part in played])[places]
    error = 0 if played[0].ends is None else _CRITICS_ERROR * view.rules.total
    return Advice(
        _ranked(view.legal, margins, None, error), _threats(view, worlds.games), samples, posterior
    )


def compiled_guide(agent: Agent, rules: CompleteRules) -> Guide | None:
    """The guide of one of our scripts, rank networks or searches on those; otherwise None."""
    if isinstance(agent, SearchPlayer):
        return agent.guide if isinstance(agent.guide.rollout, RolloutPolicy) else None
    if (policy := compiled_policy(agent)) is None:
        return None
    guide = (
        NetworkGuide(unsampled(agent), rules) if policy.layers else copy.copy(default_guide(rules))
    )
    quick = cast(RolloutPolicy, guide.rollout)
    guide.rollout = replace(quick, temperature=policy.temperature) if policy.layers else policy
    return guide


def _ranked(
    cards: Sequence[Card], margins: Array, wins: Array | None, error: float = 0
) -> list[CardAdvice]:
    """From margins[card, world]. With `wins`, of the same shape, those decide the order.

    `error` widens the intervals, for what more samples would not remove.
    """

    def estimate(samples: Array) -> Estimate:
        half_width = np.hypot(student_half_width(samples), error * samples.any())
        return Estimate(float(samples.mean()), float(half_width))

    keys = [-margins.sum(axis=1)] + ([] if wins is None else [-wins.mean(axis=1).round(9)])
    order, rows = np.lexsort(keys), []
    for card in order:
        samples = [margins[card], margins[card] - margins[order[0]]]
        samples += [] if wins is None else [wins[card], wins[card] - wins[order[0]]]
        rows.append(CardAdvice(cards[card], *map(estimate, samples)))
    return rows


def _threats(view: View, worlds: Array) -> list[float]:
    hands = np.bitwise_or.reduce(np.delete(worlds["hands"], worlds["mover"][0], axis=1), axis=1)
    turn = (int(worlds["lays"][0]) - (view.pending is not None)) // 2
    flips = worlds["deck"][:, turn + 1 : min(turn + view.players, view.rules.stock_size), None]
    ranks = np.arange(len(RANKS))
    held = hands[:, None] >> 4 * ranks & 0b1111 != 0
    return list(map(float, (held | (flips // 4 == ranks).any(axis=1)).mean(axis=0)))


def _work_of_a_playout(view: View, policy: RolloutPolicy) -> float:
    rounds = max(min(len(view.hand), policy.rounds + 1 if policy.critic else len(view.hand)), 1)
    decision = _WORK_OF_A_SCRIPT
    if policy.layers:
        decision += (policy.layers.first.size + policy.layers.own.size) / _WEIGHTS_A_MICROSECOND
    return rounds * view.players * decision
