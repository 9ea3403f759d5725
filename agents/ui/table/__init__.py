"""The table and the scores as people see them, for play and for replays alike."""

from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any, NamedTuple

import jinja2

from chinese_ten_env import Card, Move, View
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.setups import bonus
from chinese_ten_env.records import Record
from chinese_ten_env.rendering.words import listed, points_text

from ...text import printable, short_names

LONGEST_NAME = 22
_PLACES = ("1st", "2nd", "3rd", "4th")


def asset(package: str, name: str) -> str:
    return resources.files(package).joinpath(name).read_text("utf-8")


def rendered(package: str, name: str, **content: Any) -> str:
    """Fill in a page's template, which may use the macros of felt.html."""
    templates = {name: asset(package, name), "felt.html": asset(__name__, "felt.html")}
    environment = jinja2.Environment(loader=jinja2.DictLoader(templates), autoescape=True)
    return environment.get_template(name).render(content)


def names_of(cards: Iterable[Card]) -> list[str]:
    return [card.name for card in cards]


def seat_names(agents: Iterable[str], longest: int = LONGEST_NAME) -> list[str]:
    """Each agent's name, shortened to one line. Equal or blank names get their seat's number."""
    names = [printable(name).replace("\n", "\\n") for name in agents]
    names = list(map(short_names(names, longest).__getitem__, names))
    return [
        name if name.strip() and names.count(name) == 1 else f"{name} #{seat}"
        for seat, name in enumerate(names)
    ]


def gain_text(view: View, move: Move) -> str:
    """The points of one capture."""
    captured = (move.card, *move.taken)
    paid = bonus(captured, view.rules)
    extra = f", and {paid} from each player for the red fives" if paid else ""
    return f"+{sum(map(view.value, captured))}{extra}"


class Scores(NamedTuple):
    """The points of the finished deals. With `for_you`, seat 0 is addressed as "you"."""

    names: Sequence[str]
    by_deal: Sequence[Sequence[int]]
    rules: CompleteRules
    deals: int = 1
    win_by: str = "points"
    for_you: bool = False

    @property
    def match_is_over(self) -> bool:
        return 1 < self.deals == len(self.by_deal)

    def deal_result(self) -> dict[str, Any]:
        """The last deal as a table and in sentences. In a match, a place is always the match's."""
        points, headings = self.by_deal[-1], ["points", "margin"]
        rows = [[str(own), points_text(self.rules.margin(own), signed=True)] for own in points]
        order, outcomes = points, [self._deal_outcome()]
        if self.deals > 1:
            headings += ["match points", "match margin", "deals won"]
            rows = [row + more for row, more in zip(rows, self._match_rows(), strict=True)]
            order, outcomes = self._tallies(self.win_by), [*outcomes, self._match_outcome()]
        table = ranked_table(headings, self.names, rows, order, self.for_you)
        return {
            "outcomes": outcomes,
            "ranking": "match place" if self.deals > 1 else "place",
            **table,
        }

    def match_table(self) -> dict[str, Any]:
        headings, order = ["points", "margin", "deals won"], self._tallies(self.win_by)
        return ranked_table(headings, self.names, self._match_rows(), order, self.for_you)

    def _tallies(self, unit: str) -> list[int]:
        """Each seat's total of "points", or of "deals" above par."""
        seats = [[deal[seat] for deal in self.by_deal] for seat in range(len(self.names))]
        if unit == "deals":
            return [sum(points > self.rules.par for points in own) for own in seats]
        return list(map(sum, seats))

    def _match_rows(self) -> list[list[str]]:
        deals = len(self.by_deal)
        return [
            [str(own), points_text(self.rules.margin(own, deals), signed=True), str(won)]
            for own, won in zip(self._tallies("points"), self._tallies("deals"), strict=True)
        ]

    def _deal_outcome(self) -> str:
        points = self.by_deal[-1]
        margins = [self.rules.margin(own) for own in points]
        top = f"{self._leaders(points, 'is', 'are')} highest, with {max(points)}"
        if not self.for_you:
            winners = [name for name, margin in zip(self.names, margins, strict=True) if margin > 0]
            if len(winners) == 1:
                above = points_text(max(margins))
                return f"{winners[0]} wins the deal: {max(points)} points, {above} above par."
            if winners:
                return f"{listed(winners)} win the deal, above par. {top}."
            return "The deal is tied: all are at par."
        own = f"You tie the deal: {points[0]} points, exactly par."
        if margins[0]:
            verb, side = ("win", "above") if margins[0] > 0 else ("lose", "below")
            gap = points_text(abs(margins[0]))
            own = f"You {verb} the deal: {points[0]} points, {gap} {side} par."
        if self.deals > 1:
            return own
        rival = "" if points[0] == max(points) else f"; {top}"
        return f"{own} {_your_place(points)}{rival}."

    def _match_outcome(self) -> str:
        tallies = self._tallies(self.win_by)
        unit = "point" if self.win_by == "points" else "won deal"
        best = f"{max(tallies)} {unit}{'s' * (max(tallies) != 1)}"
        outcome = f"{self._leaders(tallies, 'wins', 'win', 'share')} the match, with {best}."
        if not self.match_is_over:
            standing = f"{self._leaders(tallies, 'is', 'are')} ahead"
            if min(tallies) == max(tallies):
                standing, best = "The match is level", f"{best} each"
            outcome = f"{standing} after {len(self.by_deal)} of {self.deals} deals, with {best}."
        if self.for_you and tallies[0] < max(tallies):
            outcome += f" {_your_place(tallies)} in the match, with {tallies[0]}."
        return outcome

    def _leaders(self, tallies: Sequence[int], one: str, you: str, several: str = "") -> str:
        """The leaders' names, followed by the verb for one of them, for "you", or for several."""
        seats = [seat for seat, own in enumerate(tallies) if own == max(tallies)]
        verb = (several or you) if len(seats) > 1 else you if self.for_you and seats == [0] else one
        return f"{listed([self.names[seat] for seat in seats])} {verb}"


def match_winners_text(record: Record, names: Sequence[str]) -> str:
    """Of a match that has ended."""
    winners = [names[seat] for seat in record.winners]
    verb = "wins" if len(winners) == 1 else "share"
    return f"{listed(winners)} {verb} the match by {record.win_by}"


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
