"""Ratings, the cross table and seat effects, gathered one pairing at a time."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.core.seeding import stream

from ..evaluation.nash import nash_mixture
from ..evaluation.pairings import Conditions, Outcome, Pairing
from ..evaluation.statistics import ALPHA, ZERO, padded_error, t_value, typical_swing

MAX_BLOCKS = 1_000
RESAMPLES = 2_000


class Standings:
    """Ratings are the least-squares fit of: margin = own rating - mean rating of the others."""

    def __init__(
        self, names: Sequence[str], conditions: Conditions, samples: int, mixed: bool
    ) -> None:
        self._names, self._conditions = list(names), conditions
        # Against copies, a pairing measures only its first entrant, who sits alone.
        self._against_copies = conditions.players > 2 and not mixed
        swing = typical_swing(conditions.rules) / conditions.match
        self._bootstrap = Bootstrap(samples, conditions.seed, swing)
        agents, blocks, players = len(names), self._bootstrap.blocks, conditions.players

        # The two sides of the fit's normal equations.
        self._design, self._observed = np.zeros((agents, agents)), np.zeros((blocks, agents))
        self._leads, self._meetings = np.zeros((blocks, agents, agents)), np.zeros((agents, agents))
        self._seats, self._seatings = np.zeros((blocks, players)), 0
        # The last axis is games, wins, ties.
        self._tallies, self._tallies_against = np.zeros((agents, 3)), np.zeros((agents, agents, 3))
        self._by_seat = np.zeros((agents, players))
        self._effort = np.zeros((agents, 2))

    def add(self, pairing: Pairing, outcome: Outcome) -> None:
        conditions, players = self._conditions, self._conditions.players
        agents = [self._names.index(entrant.name) for entrant in pairing.entrants]
        seatings = np.array(pairing.seatings)
        copies = np.zeros(len(self._names))
        copies[agents] = np.bincount(seatings[0])
        margins = [
            self._bootstrap.block_sums(outcome.margins(conditions, pairing.seatings, entrant))
            for entrant in range(len(agents))
        ]
        for agent, own in zip(agents, margins, strict=True):
            itself = np.arange(len(copies)) == agent
            weights = itself - (copies - itself) / (players - 1)
            self._design += copies[agent] * np.outer(weights, weights)
            self._observed += copies[agent] * np.outer(own, weights)

        points = outcome.scores["points"]
        by_deal = conditions.rules.margin(points.sum(axis=1) / conditions.match, len(seatings))
        self._seats += self._bootstrap.block_sums(by_deal)
        self._seatings += len(seatings)
        self._effort[agents] += outcome.effort

        wins, ties = (each.sum(axis=0) for each in outcome.wins_and_ties(conditions))
        totals = conditions.rules.margin(points.sum(axis=0) / conditions.match, len(points))
        for entrant, agent in enumerate(agents[:1] if self._against_copies else agents):
            seated = seatings == entrant
            tally = np.array([seated.sum() * len(points), wins[seated].sum(), ties[seated].sum()])
            self._tallies[agent] += tally
            self._by_seat[agent] += (totals * seated).sum(axis=0)
            for other, theirs in zip(agents, margins, strict=True):
                # On the ratings' scale. Against copies it is simply the agent's own margin.
                self._leads[:, agent, other] += (margins[entrant] - theirs) * (1 - 1 / players)
                self._meetings[agent, other] += 1
                self._tallies_against[agent, other] += tally

    def lead_of(self, some: NDArray[np.bool_], others: NDArray[np.bool_]) -> list[float]:
        """The mean lead of some agents over others, and the ends of its interval."""
        leads = self._leads[:, some][:, :, others] / self._meetings[np.ix_(some, others)]
        return self._bootstrap.estimates(leads.mean(axis=(1, 2))).tolist()

    def results(self) -> dict[str, Any]:
        names, estimates = self._names, self._bootstrap.estimates
        # The fit fixes only differences. Adding 1 to the matrix makes the ratings sum to zero.
        by_block = np.linalg.solve(self._design + 1, self._observed.T).T.astype(np.float64)
        ratings = estimates(by_block).tolist()
        # A row at a time: the resamples of a large table at once would take gigabytes.
        gaps = [estimates(own[:, None] - by_block).tolist() for own in by_block.T]
        by_pair = self._leads / self._meetings
        leads = [estimates(row).tolist() for row in by_pair.transpose(1, 0, 2)]
        mixture = nash_mixture(np.array(leads)[:, :, 0])
        nash = estimates((by_pair @ mixture - mixture @ by_pair) / 2).tolist()
        order = sorted(range(len(names)), key=lambda agent: -ratings[agent][0])
        games_in_a_seat = self._tallies[:, :1] / self._conditions.players
        by_seat = ((self._by_seat / games_in_a_seat).round(6) + 0.0).tolist()
        ladder = [
            {
                "agent": names[agent],
                "rating": ratings[agent][0],
                "ci95": ratings[agent][1:],
                "nash_average": nash[agent][0],
                "nash_ci95": nash[agent][1:],
                "nash_weight": round(float(mixture[agent]), 6),
                **_rates(self._tallies[agent]),
                "by_seat": by_seat[agent],
                "not_separated_from": [
                    names[other]
                    for other in order
                    if other != agent and not _excludes_zero(gaps[agent][other])
                ],
            }
            for agent in order
        ]
        pairs = [
            {
                "agent": names[agent],
                "against": names[other],
                "margin": leads[agent][other][0],
                "ci95": leads[agent][other][1:],
                "separated": _excludes_zero(leads[agent][other]),
                **_rates(self._tallies_against[agent, other]),
            }
            for agent, other in permutations(order, 2)
        ]
        seats = [
            {"seat": seat, "margin": figures[0], "ci95": figures[1:]}
            for seat, figures in enumerate(estimates(self._seats / self._seatings).tolist())
        ]
        times = {names[agent]: float(np.divide(*self._effort[agent])) for agent in order}
        return {"ladder": ladder, "pairs": pairs, "seats": seats, "seconds_per_move": times}


def _rates(tally: NDArray[np.float64]) -> dict[str, Any]:
    games, wins, ties = tally.tolist()
    return {"games": int(games), "win_rate": wins / games, "tie_rate": ties / games}


def _excludes_zero(figures: Sequence[float]) -> bool:
    _, low, high = figures
    return low > 0 or high < 0


class Bootstrap:
    """Deals are resampled in blocks, so that a million cost no more than a thousand.

    All pairings play the same deals, and a resample takes a block's results from all of them.
    """

    def __init__(self, deals: int, seed: int, swing: float) -> None:
        self.blocks = blocks = min(deals, MAX_BLOCKS)
        self._deals, self._swing = deals, swing
        self._bounds = np.arange(blocks + 1) * deals // blocks
        drawn = stream(seed, "bootstrap", np.arange(RESAMPLES * blocks)) % np.uint64(blocks)
        resamples = drawn.astype(np.int64).reshape(RESAMPLES, blocks)
        self._counts = np.array([np.bincount(row, minlength=blocks) for row in resamples], float)

    def block_sums(self, by_deal: NDArray[Any]) -> NDArray[np.float64]:
        return np.add.reduceat(by_deal, self._bounds[:-1], axis=0, dtype=np.float64)

    def estimates(self, sums: NDArray[np.float64]) -> NDArray[np.float64]:
        """From sums[block, ...], [..., 3]: the mean per deal, and its bootstrap-t interval."""
        shape, sums = sums.shape[1:], sums.reshape(self.blocks, -1)
        mean = sums.sum(axis=0) / self._deals
        centred = sums - np.outer(np.diff(self._bounds), mean)
        terms = (centred, centred**2, (np.abs(sums) < ZERO).astype(float))
        total, squares, zeros = (term.sum(axis=0) for term in terms)
        error = padded_error(self.blocks, total, squares, zeros, self._swing)

        total, squares, zeros = (self._counts @ term for term in terms)
        errors = padded_error(self.blocks, total, squares, zeros, self._swing)
        # A resample of one repeated block has no spread, and says nothing about the tails.
        pivots = np.abs(total) / self.blocks / np.where(errors > 1e-6, errors, np.inf)
        critical = np.maximum(np.quantile(pivots, 1 - ALPHA, axis=0), t_value(self.blocks))
        half_width = critical * error * self.blocks / self._deals
        # Rounding hides the last bits, which differ among linear algebra libraries.
        figures = np.stack([mean, mean - half_width, mean + half_width], axis=-1).round(6) + 0.0
        return figures.reshape(*shape, 3)
