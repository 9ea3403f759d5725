"""Who has won, and every point on the way."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.rendering.words import listed, points_text

_PLACES = ("1st", "2nd", "3rd", "4th")


class Standing(NamedTuple):
    """One seat's results over the finished deals."""

    points: int
    margin: float
    deals_won: int


class Scores(NamedTuple):
    """With `for_you`, seat 0 is the reader."""

    names: Sequence[str]
    by_deal: Sequence[Sequence[int]]
    rules: CompleteRules
    deals: int = 1
    win_by: str = "points"
    for_you: bool = False

    @property
    def standings(self) -> list[Standing]:
        seats = [[deal[seat] for deal in self.by_deal] for seat in range(len(self.names))]
        margin = self.rules.margin
        return [
            Standing(sum(own), margin(sum(own), len(own)), sum(margin(p) > 0 for p in own))
            for own in seats
        ]

    @property
    def match_is_over(self) -> bool:
        return 1 < self.deals == len(self.by_deal)

    def outcomes(self) -> list[str]:
        """Of the last deal and, if that ended one, the match."""
        return [self._deal_outcome(), *[self._match_outcome()] * self.match_is_over]

    def deal_table(self) -> dict[str, Any]:
        """The last deal, best first; or at a match's end in the order of the match."""
        points = self.by_deal[-1]
        headings = ["points", "margin"]
        rows = [[str(own), points_text(self.rules.margin(own), signed=True)] for own in points]
        if self.deals > 1:
            headings += ["match points", "match margin", "deals won"]
            rows = [row + self._figures(own) for row, own in zip(rows, self.standings, strict=True)]
        return self._table(headings, rows, self._tallies if self.match_is_over else points)

    def match_table(self) -> dict[str, Any]:
        rows = list(map(self._figures, self.standings))
        return self._table(["points", "margin", "deals won"], rows, self._tallies)

    @property
    def _tallies(self) -> list[int]:
        return [own.deals_won if self.win_by == "deals" else own.points for own in self.standings]

    @staticmethod
    def _figures(own: Standing) -> list[str]:
        return [str(own.points), points_text(own.margin, signed=True), str(own.deals_won)]

    def _table(
        self, headings: list[str], rows: list[list[str]], order: Sequence[float]
    ) -> dict[str, Any]:
        return ranked_table(headings, self.names, rows, order, self.for_you)

    def _deal_outcome(self) -> str:
        points = self.by_deal[-1]
        margins = [self.rules.margin(own) for own in points]
        top = f"{self._leaders(points, 'is', 'are')} highest, with {max(points)}"
        if not self.for_you:
            winners = [name for name, margin in zip(self.names, margins, strict=True) if margin > 0]
            if len(winners) == 1:
                above = points_text(max(margins))
                return f"{winners[0]} wins the deal: {max(points)} points, {above} above par."
            return (
                f"{listed(winners)} win the deal, above par. {top}."
                if winners
                else "The deal is tied: all are at par."
            )
        own = f"You tie the deal: {points[0]} points, exactly par."
        if margins[0]:
            verb, side = ("win", "above") if margins[0] > 0 else ("lose", "below")
            gap = points_text(abs(margins[0]))
            own = f"You {verb} the deal: {points[0]} points, {gap} {side} par."
        rival = "" if points[0] == max(points) else f"; {top}"
        return f"{own} {_your_place(points)}{rival}."

    def _match_outcome(self) -> str:
        tallies = self._tallies
        unit = "point" if self.win_by == "points" else "won deal"
        best = f"{max(tallies)} {unit}{'s' * (max(tallies) != 1)}"
        outcome = f"{self._leaders(tallies, 'wins', 'win', 'share')} the match, with {best}."
        if self.for_you and tallies[0] < max(tallies):
            outcome += f" {_your_place(tallies)}, with {tallies[0]}."
        return outcome

    def _leaders(self, tallies: Sequence[int], one: str, you: str, several: str = "") -> str:
        """Their names, and the verb that suits them."""
        seats = [seat for seat, own in enumerate(tallies) if own == max(tallies)]
        verb = (several or you) if len(seats) > 1 else you if self.for_you and seats == [0] else one
        return f"{listed([self.names[seat] for seat in seats])} {verb}"


def ranked_table(
    headings: list[str],
    names: Sequence[str],
    rows: list[list[str]],
    order: Sequence[float],
    for_you: bool = False,
) -> dict[str, Any]:
    """A row for each seat, the highest of `order` first."""
    seats = sorted(range(len(names)), key=lambda seat: -order[seat])
    return {
        "headings": headings,
        "rows": [
            {
                "place": _PLACES[_ahead_of(seat, order)],
                "name": names[seat],
                "cells": rows[seat],
                "you": for_you and seat == 0,
            }
            for seat in seats
        ],
    }


def _ahead_of(seat: int, tallies: Sequence[float]) -> int:
    return sum(other > tallies[seat] for other in tallies)


def _your_place(tallies: Sequence[int]) -> str:
    joint = "joint " * (list(tallies).count(tallies[0]) > 1)
    return f"You are {joint}{_PLACES[_ahead_of(0, tallies)]} of {len(tallies)}"
