"""What each legal card is worth, by playing all of them out on the same worlds.

A world is a determinization, which the manual calls a layout. `value_cards` lets any agent finish
the deal. `quick_advice`, for hints and reviews, uses the compiled playouts of our searches.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from chinese_ten_env import Agent, Card, View
from chinese_ten_env.core.cards import RANKS
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.machine import usable_cores
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import stream
from chinese_ten_env.sim.agents import play_out
from chinese_ten_env.sim.array import GameArray
from chinese_ten_env.sim.batch import determinize

from ...evaluation.statistics import student_half_width
from ...kernels.playouts import RolloutPolicy
from ...kernels.posterior import InformationSet
from ...kernels.scripts import COUNTER
from ...players.aims import WinChances
from ...players.factory import default_agent, make_agent
from ...players.network import NetworkPlayer, compiled_policy, unsampled
from ...players.search import MAX_SAMPLES, SearchPlayer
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


class Threats(NamedTuple):
    """For each rank, the probability that another player..."""

    held: list[float]
    """...holds it."""
    laid: list[float]
    """...holds it, or flips it before the mover's next turn."""


class Advice(NamedTuple):
    cards: list[CardAdvice]
    """Best first."""
    threats: Threats
    samples: int
    cut_short: bool = False
    """Whether a slow agent ran out of time before the default number of samples."""

    def of(self, card: Card) -> CardAdvice:
        return next(row for row in self.cards if row.card == card)


def value_cards(
    position: Position, agent: Agent, samples: int | None, seed: int = 0, aim: str = "points"
) -> Advice:
    """The mover's margin in this deal after each legal card, with `agent` in every seat.

    If the mover's pile is unknown, the margin is of the points that are still in play.
    """
    view, rules, rng = position.view, position.rules, np.random.default_rng(seed)
    decisions = len(view.legal) * max(len(view.hand), 1) * view.players
    wanted = min(round(_DEFAULT_DECISIONS // decisions, -2), _MOST_DEFAULT_SAMPLES)
    if samples is not None:
        wanted = whole_number("samples", samples, MIN_SAMPLES, MAX_SAMPLES)
    posterior = None
    if view.history:
        posterior = _posterior(view, playouts_of(agent, rules) or default_playouts(rules), seed)
    worlds: list[Array] = []
    rounds, started = [], None
    for numbers in _rounds(wanted):
        if posterior is None:
            sampled = determinize(view, len(numbers), rng)
        else:
            games = posterior.sample(len(numbers), int(numbers[0]), _SWAPS)
            sampled = GameArray(games, view._setups, rules)
        rounds.append(_final_points(view, agent, sampled, stream(seed, "agents", numbers)))
        if len(worlds) < _ROUNDS_FOR_THREATS:
            worlds.append(sampled.games)
        started = started or time.monotonic()  # The first round may have had to compile.
        if samples is None and time.monotonic() - started > PATIENCE_SECONDS:
            break
    points, par = np.concatenate(rounds, axis=1), rules.par
    if not position.piles_known:
        par = view.points[0] + (rules.total - sum(map(view.value, view.gone))) / view.players
    wins = None if aim == "points" else WinChances(aim, view)(rules.margin(points))
    cards, threats = (
        _ranked(view, points[..., 0], par, wins),
        _threats(view, np.concatenate(worlds)),
    )
    return Advice(cards, threats, points.shape[1], points.shape[1] < wanted)


def quick_advice(
    view: View, policy: RolloutPolicy, seed: int = 0, work: float = HINT_WORK
) -> Advice:
    posterior = _posterior(view, policy, seed)
    twins = [next(c for c in view.legal if plays_alike(view, c, card)) for card in view.legal]
    cards, places = np.unique(np.array(twins, np.int64), return_inverse=True)
    samples = int(work / len(cards) / _work_of_a_playout(view, policy))
    samples = min(max(samples, _FEWEST_QUICK_SAMPLES), _MOST_QUICK_SAMPLES)
    worlds = posterior.sample(samples, 0, _SWAPS)
    with ThreadPoolExecutor(cores := min(usable_cores(), 8)) as threads:
        parts = np.array_split(worlds, cores)
        margins = threads.map(lambda part: policy.margins(posterior.setups, part, cards), parts)
    return Advice(_ranked(view, np.hstack(list(margins))[places]), _threats(view, worlds), samples)


def playouts_of(agent: Agent, rules: CompleteRules) -> RolloutPolicy | None:
    """The compiled playouts of one of our scripts, rank networks or searches; else None."""
    policy = agent.playouts() if isinstance(agent, SearchPlayer) else compiled_policy(agent)
    if policy is None or policy.opponent_model:
        return policy
    if policy.layers:
        return replace(unsampled(agent).guide.playouts(), temperature=policy.temperature)
    return replace(policy, opponent_model=default_playouts(rules).opponent_model)


@lru_cache(maxsize=64)
def default_playouts(rules: CompleteRules) -> RolloutPolicy:
    """Those of `expert`, or under rules that it does not play, of `search`."""
    agent = make_agent(default_agent(rules), rules.players, rules)
    return agent.guide.playouts() if isinstance(agent, NetworkPlayer) else RolloutPolicy(COUNTER)


def plays_alike(view: View, one: Card, other: Card) -> bool:
    """Whether the two cards have the same effect in every game."""
    special = view.rules.red_five_bonus and one.name[0] == "5" and one.is_red != other.is_red
    return one.rank == other.rank and view.value(one) == view.value(other) and not special


def _posterior(view: View, policy: RolloutPolicy, seed: int) -> InformationSet:
    posterior = InformationSet(view.observation)
    posterior.infer(policy.opponent_model, stream(seed, "advice", np.zeros(1, np.int64))[0])
    return posterior


def _ranked(
    view: View, points: Array, par: float = 0, wins: Array | None = None
) -> list[CardAdvice]:
    """From points[legal card, world]. With `wins`, of the same shape, those decide the order."""
    keys = [-points.sum(axis=1)] + ([] if wins is None else [-wins.mean(axis=1).round(9)])
    order, rows = np.lexsort(keys), []
    for card in order:
        samples = [points[card] - par, points[card] - points[order[0]]]
        samples += [] if wins is None else [wins[card], wins[card] - wins[order[0]]]
        estimates = (Estimate(float(s.mean()), float(student_half_width(s))) for s in samples)
        rows.append(CardAdvice(view.legal[card], *estimates))
    return rows


def _threats(view: View, worlds: Array) -> Threats:
    hands = np.bitwise_or.reduce(np.delete(worlds["hands"], worlds["mover"][0], axis=1), axis=1)
    turn = (int(worlds["lays"][0]) - (view.pending is not None)) // 2
    flips = worlds["deck"][:, turn + 1 : min(turn + view.players, view.rules.stock_size), None]
    ranks = np.arange(len(RANKS))
    held = hands[:, None] >> 4 * ranks & 0b1111 != 0
    laid = held | (flips // 4 == ranks).any(axis=1)
    return Threats(held.mean(axis=0).tolist(), laid.mean(axis=0).tolist())


def _rounds(samples: int) -> Iterator[Array]:
    """The samples' numbers in growing rounds, so that a slow agent is noticed early."""
    start = 0
    while start < samples:
        stop = min(start + min(max(start, MIN_SAMPLES), _SAMPLES_AT_ONCE), samples)
        yield np.arange(start, stop)
        start = stop


def _final_points(view: View, agent: Agent, sampled: GameArray, keys: Array) -> Array:
    """Points[card, sample, seat from the mover] at the end of the deal."""
    cards = np.repeat(np.array(view.legal), len(keys))
    seat, array = int(sampled.mover[0]), sampled.take(np.tile(sampled.all_rows, len(view.legal)))
    array.apply(array.all_rows, cards, stop_at_deal_end=True)
    seating = np.zeros((len(array.games), view.players), np.int64)
    keys = np.tile(keys, len(view.legal))
    episodes = keys + cards.astype(np.uint64)
    play_out(array, [agent], seating, keys, stop_at_deal_end=True, episode_keys=episodes)
    points = np.roll(array.games["points"][:, : view.players].astype(np.int64), -seat, axis=1)
    return points.reshape(len(view.legal), -1, view.players)


def _work_of_a_playout(view: View, policy: RolloutPolicy) -> float:
    rounds = max(min(len(view.hand), policy.rounds + 1 if policy.critic else len(view.hand)), 1)
    decision = _WORK_OF_A_SCRIPT
    if policy.layers:
        decision += (policy.layers.first.size + policy.layers.own.size) / _WEIGHTS_A_MICROSECOND
    return rounds * view.players * decision
