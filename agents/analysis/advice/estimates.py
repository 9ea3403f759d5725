"""What each legal card is worth, by playing it out on the same determinizations."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Agent, Card, View
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.seeding import stream
from chinese_ten_env.sim.agents import play_out
from chinese_ten_env.sim.array import GameArray
from chinese_ten_env.sim.batch import determinize

from ...evaluation.statistics import student_half_width
from ...kernels.likelihood import OpponentModel
from ...kernels.posterior import InformationSet
from ...players.aims import WinChances
from .threats import Threats, threats_in

MIN_SAMPLES = 16
MAX_SAMPLES = 1_000_000
# The default is a fixed amount of work, not of time, so that a seed gives the same advice.
USUAL_DECISIONS = 300_000
USUAL_MOST_SAMPLES = 10_000
PATIENCE_SECONDS = 10.0
_SAMPLES_AT_ONCE = 256
_ROUNDS_FOR_THREATS = 40
SWAPS = 100
"""Between layouts from one chain: enough to take them as independent."""


class Estimate(NamedTuple):
    """A mean, and half the width of its 95% interval."""

    mean: float
    half_width: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.mean - self.half_width, self.mean + self.half_width


class CardAdvice(NamedTuple):
    card: Card
    margin: Estimate
    gap: Estimate
    """This card's margin less the best card's, sample by sample."""

    @property
    def may_be_best(self) -> bool:
        return self.gap.interval[1] >= 0


class Wins(NamedTuple):
    chance: Estimate
    gap: Estimate


@dataclass(frozen=True)
class Advice:
    cards: tuple[CardAdvice, ...]
    """Best first."""
    samples: int
    cut_short: bool
    """Whether a slow agent ran out of time before the usual number of samples."""
    threats: Threats
    aim: str = "points"
    wins: Mapping[Card, Wins] = field(default_factory=dict)
    """For any other aim. The cards are then in the order of these."""

    def of(self, card: Card) -> CardAdvice:
        return next(row for row in self.cards if row.card == card)


def value_cards(
    view: View,
    agent: Agent,
    samples: int | None = None,
    seed: int = 0,
    *,
    points_known: bool = True,
    beliefs: InformationSet | None = None,
    aim: str = "points",
) -> Advice:
    """The mover's margin in this deal after each legal card, with `agent` in every seat.

    Without `points_known`, the margin is of the points that are still in play. Without `beliefs`,
    all layouts are equally likely.
    """
    if samples is None:
        wanted = _usual_samples(view)
    else:
        wanted = whole_number("samples", samples, MIN_SAMPLES, MAX_SAMPLES)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    layouts: list[Array] = []
    rounds, started = [], None
    for numbers in _rounds(wanted):
        if beliefs is None:
            sampled = determinize(view, len(numbers), rng)
        else:
            worlds = beliefs.sample(len(numbers), int(numbers[0]), SWAPS)
            sampled = GameArray(worlds, view._setups, view.rules)
        rounds.append(_final_points(view, agent, sampled, stream(seed, "agents", numbers)))
        if len(layouts) < _ROUNDS_FOR_THREATS:
            layouts.append(sampled.games)
        started = started or time.monotonic()  # The first round may have had to compile.
        if samples is None and time.monotonic() - started > PATIENCE_SECONDS:
            break
    points = np.concatenate(rounds, axis=1)
    gains = points[..., 0] - view.points[0]

    if points_known:
        margins = view.rules.margin(gains + view.points[0])
    else:
        taken = sum(view.value(card) for card in sum(view.piles, view.gone))
        margins = gains - (view.rules.total - taken) / view.players
    threats = threats_in(np.concatenate(layouts), view.players, view.rules.stock_size)
    sampling = gains.shape[1], gains.shape[1] < wanted, threats
    if aim == "points":
        return Advice(ranked(view, margins, gains), *sampling)
    chances = WinChances(aim, view)(view.rules.margin(points))
    order = np.lexsort([-gains.sum(axis=1), -chances.mean(axis=1).round(9)])
    wins = {
        view.legal[n]: Wins(_estimate(chances[n]), _estimate(chances[n] - chances[order[0]]))
        for n in order
    }
    return Advice(ranked(view, margins, gains, order), *sampling, aim, wins)


def inferred(view: View, reader: OpponentModel | None, seed: int) -> InformationSet:
    beliefs = InformationSet(view.observation)
    beliefs.infer(reader, stream(seed, "advice", np.zeros(1, np.int64))[0])
    return beliefs


def ranked(
    view: View, margins: Array, gains: Array, order: Array | None = None
) -> tuple[CardAdvice, ...]:
    """From [legal card, sample]. `gains` differ from `margins` by a constant."""
    order = np.argsort(-gains.sum(axis=1), kind="stable") if order is None else order
    return tuple(
        CardAdvice(view.legal[n], _estimate(margins[n]), _estimate(gains[n] - gains[order[0]]))
        for n in order
    )


def _usual_samples(view: View) -> int:
    decisions = len(view.legal) * max(len(view.hand), 1) * view.players
    return min(round(USUAL_DECISIONS // decisions, -2), USUAL_MOST_SAMPLES)


def _rounds(samples: int) -> Iterator[NDArray[np.int64]]:
    """The samples' numbers in growing rounds, so that a slow agent is noticed early."""
    start = 0
    while start < samples:
        stop = min(start + min(max(start, MIN_SAMPLES), _SAMPLES_AT_ONCE), samples)
        yield np.arange(start, stop)
        start = stop


def _final_points(
    view: View, agent: Agent, sampled: GameArray, keys: NDArray[np.uint64]
) -> NDArray[np.int64]:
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


def _estimate(values: NDArray[np.number]) -> Estimate:
    return Estimate(float(values.mean()), float(student_half_width(values)))
