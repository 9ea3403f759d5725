"""Ratings, the cross table and seat effects, gathered one pairing at a time."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..evaluation.nash import nash_mixture
from ..evaluation.outcomes import Outcome
from ..evaluation.pairings import Pairing
from ..evaluation.statistics import typical_swing
from .bootstrap import Bootstrap
from .schedule import Settings


class Standings:
    """Ratings are the least-squares fit of: margin = own rating - mean rating of the others."""

    def __init__(self, names: Sequence[str], settings: Settings) -> None:
        self._names, self._settings = list(names), settings
        conditions = self._conditions = settings.conditions
        swing = typical_swing(conditions.rules) / conditions.match
        self._bootstrap = Bootstrap(settings.samples, conditions.seed, swing)
        agents, blocks, players = len(names), self._bootstrap.blocks, conditions.players

        # The two sides of the fit's normal equations.
        self._design, self._observed = np.zeros((agents, agents)), np.zeros((blocks, agents))
        self._leads, self._meetings = np.zeros((blocks, agents, agents)), np.zeros((agents, agents))
        self._seats, self._seatings = np.zeros((blocks, players)), 0
        # Each ends in games, wins and ties.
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
        for entrant, agent in enumerate(agents[:1] if self._settings.against_copies else agents):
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
        # The fit fixes only differences. Adding ones makes the ratings sum to zero.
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
