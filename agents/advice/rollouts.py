"""What each legal card is worth, by playing it out on the same sampled games."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Agent, Card, Rules, View, sample_games
from chinese_ten_env.errors import whole_number
from chinese_ten_env.seeding import stream
from chinese_ten_env.tables import Tables

from ..evaluation.playing import play_out

MIN_SAMPLES = 16
MAX_SAMPLES = 1_000_000
# The default is a fixed amount of work, not of time, so that a seed gives the same advice.
USUAL_DECISIONS = 300_000
USUAL_MOST_SAMPLES = 10_000
PATIENCE_SECONDS = 10.0
_SAMPLES_AT_ONCE = 256


class Estimate(NamedTuple):
    """A mean, and half the width of its 95% interval."""

    mean: float
    reach: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.mean - self.reach, self.mean + self.reach


class CardAdvice(NamedTuple):
    card: Card
    margin: Estimate
    gap: Estimate
    """This card's margin less the best card's, sample by sample."""

    @property
    def may_be_best(self) -> bool:
        return self.gap.interval[1] >= 0


@dataclass(frozen=True)
class Advice:
    cards: tuple[CardAdvice, ...]
    """Best first."""
    samples: int
    cut_short: bool
    """Whether a slow agent ran out of time before the usual number of samples."""


def default_agent(rules: Rules) -> str:
    """The best of the quick players. The networks have learnt only the standard game."""
    return "ppo" if rules.name == "standard" else "counter"


def advise(
    view: View,
    agent: Agent,
    samples: int | None = None,
    seed: int = 0,
    *,
    points_known: bool = True,
) -> Advice:
    """The mover's margin in this deal after each legal card, with `agent` in every seat.

    Without `points_known`, the margin is of the points that are still in play.
    """
    if samples is None:
        wanted = _usual_samples(view)
    else:
        wanted = whole_number("samples", samples, MIN_SAMPLES, MAX_SAMPLES)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    rounds, started = [], None
    for numbers in _rounds(wanted):
        rounds.append(_points_gained(view, agent, rng, stream(seed, "agents", numbers)))
        started = started or time.monotonic()  # The first round may have had to compile.
        if samples is None and time.monotonic() - started > PATIENCE_SECONDS:
            break
    gains = np.concatenate(rounds, axis=1)

    if points_known:
        margins = gains + view.points[0] - view.rules.par
    else:
        taken = sum(view.value(card) for card in sum(view.piles, view.gone))
        margins = gains - (view.rules.total - taken) / view.players
    order = np.argsort(-gains.sum(axis=1), kind="stable")
    cards = tuple(
        CardAdvice(view.legal[n], _estimate(margins[n]), _estimate(gains[n] - gains[order[0]]))
        for n in order
    )
    return Advice(cards, gains.shape[1], gains.shape[1] < wanted)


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


def _points_gained(
    view: View, agent: Agent, rng: np.random.Generator, keys: NDArray[np.uint64]
) -> NDArray[np.int64]:
    """The mover's points[card, sample] from here to the end of the deal."""
    sampled = sample_games(view, len(keys), rng)._tables
    seat = int(sampled.mover[0])
    setups = sampled.setups.copy()
    setups["deals"] = view.deals_done + 1  # A match stops with this deal.
    tables = Tables(np.tile(sampled.games, len(view.legal)), setups, sampled.rules)
    tables.step(tables.all_rows, np.repeat(np.array(view.legal), len(keys)))
    seating = np.zeros((len(tables.games), view.players), np.int64)
    play_out(tables, [agent], seating, np.tile(keys, len(view.legal)))
    points = tables.games["points"][:, seat].astype(np.int64)
    return points.reshape(len(view.legal), -1) - view.points[0]


def _estimate(values: NDArray[np.number]) -> Estimate:
    from scipy.special import stdtrit

    error = values.std(ddof=1) / np.sqrt(len(values))
    return Estimate(float(values.mean()), float(stdtrit(len(values) - 1, 0.975) * error))
