"""What a person at the table can work out from their view and the scores."""

from collections.abc import Sequence
from typing import NamedTuple

from chinese_ten_env import Card, Move, Rules, View
from chinese_ten_env.rendering.scene import points_text

_RED_FIVES = {Card("5D"), Card("5H")}


class Standing(NamedTuple):
    """One seat's results over the finished deals."""

    points: int
    margin: float
    deals_won: int


def standings(scores: Sequence[Sequence[int]], rules: Rules) -> list[Standing]:
    players = rules.players or 0
    seats = [[deal[seat] for deal in scores] for seat in range(players)]
    return [
        Standing(
            sum(own), sum(own) - rules.total * len(own) / players, sum(p > rules.par for p in own)
        )
        for own in seats
    ]


def outcome(points: int, rules: Rules, deals: int = 1) -> str:
    """The person's result in one deal, or over a match of several."""
    par = rules.total * deals / (rules.players or 1)
    what = "the deal" if deals == 1 else "the match"
    if points == par:
        return f"You tie {what}: {points} points, exactly par."
    verb, side = ("win", "above") if points > par else ("lose", "below")
    return f"You {verb} {what}: {points} points, {points_text(abs(points - par))} {side} par."


def bonus(move: Move, rules: Rules) -> int:
    """What each other player pays for this move."""
    return (rules.red_five_bonus or 0) if {move.card, *move.taken} >= _RED_FIVES else 0


def captured(move: Move) -> tuple[Card, ...]:
    return (move.card, *move.taken) if move.taken else ()


def opening_piles(view: View) -> list[list[Card]]:
    """The piles before the first turn: empty, but for a dealer's four."""
    by_moves = {card for move in view.history for card in captured(move)}
    return [[card for card in pile if card not in by_moves] for pile in view.piles]


def opening_table(view: View) -> list[Card]:
    taken = {card for move in view.history for card in move.taken}
    return sorted((set(view.table) | taken) - {move.card for move in view.history})


def stock_left(view: View, rules: Rules) -> int:
    return view.players * (rules.hand_size or 0) - sum(move.flipped for move in view.history)
