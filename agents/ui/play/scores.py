"""The results of a person's deals."""

from collections.abc import Sequence
from typing import NamedTuple

from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.rendering.words import points_text


class Standing(NamedTuple):
    """One seat's results over the finished deals."""

    points: int
    margin: float
    deals_won: int


def standings(scores: Sequence[Sequence[int]], rules: CompleteRules) -> list[Standing]:
    players = rules.players
    seats = [[deal[seat] for deal in scores] for seat in range(players)]
    return [
        Standing(sum(own), rules.margin(sum(own), len(own)), sum(rules.margin(p) > 0 for p in own))
        for own in seats
    ]


def outcome(points: int, rules: CompleteRules, deals: int = 1) -> str:
    """The person's result in one deal, or over a match of several."""
    margin = rules.margin(points, deals)
    what = "the deal" if deals == 1 else "the match"
    if margin == 0:
        return f"You tie {what}: {points} points, exactly par."
    verb, side = ("win", "above") if margin > 0 else ("lose", "below")
    return f"You {verb} {what}: {points} points, {points_text(abs(margin))} {side} par."
