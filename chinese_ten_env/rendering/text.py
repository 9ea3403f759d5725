"""A scene as plain text."""

from collections.abc import Sequence

from ..core.cards import Card, card_names
from ..core.view import Move
from .scene import Scene
from .words import PAST, move_text, points_text


def scene_text(scene: Scene) -> str:
    lines = [scene.title]
    for number, seat in enumerate(scene.seats):
        facts = [f"{seat.points} points, par {points_text(scene.par)}", seat.standing]
        if scene.margins:
            facts.append(f"margin {points_text(scene.margins[number], signed=True)}")
        marker = ">" if number == scene.mover else " "
        dealer = " (dealer)" if seat.is_dealer else ""
        lines += [
            f"{marker} {seat.name}{dealer}: {'; '.join(filter(None, facts))}",
            f"    hand: {_cards(seat.hand, seat.hand_size)}",
            f"    pile: {_cards(seat.pile)}",
        ]
    bottom = "" if scene.bottom is None else f", bottom card {scene.bottom}"
    lines.append(f"stock: {_cards(scene.stock, scene.stock_size)}{bottom}")
    lines.append(f"table: {_cards(scene.table)}")
    for turn in scene.turns:
        moves = "; ".join(_move(move, scene.pending) for move in turn.moves)
        lines.append(f"{scene.seats[turn.seat].name} {moves}")
    lines.append(f"{scene.status}: {card_names(scene.picks)}" if scene.picks else scene.status)
    return "\n".join(lines)


def _cards(cards: Sequence[Card] | None, hidden: int = 0) -> str:
    if cards is None and hidden:
        return "1 card" if hidden == 1 else f"{hidden} cards"
    return card_names(cards or ()) or "-"


def _move(move: Move, pending: Card | None) -> str:
    return move_text(move, PAST, ", ", str) + ", which awaits a pick" * (move.card == pending)
