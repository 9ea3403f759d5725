"""One decision in words: what the card took, and the flip that followed."""

from collections.abc import Sequence

from chinese_ten_env import Game, Move, View
from chinese_ten_env.core.setups import bonus
from chinese_ten_env.rendering.words import OTHER, face, faces, lay_text, take_text


def deed_text(before: Game, after: Game, names: Sequence[str]) -> str:
    earlier, view = before.view(0), after.view(0)
    picked = earlier.pending is not None
    moves = view.history[len(earlier.history) - picked :]
    parts = [_lay_text(view, move, picked and index == 0) for index, move in enumerate(moves)]
    return f"{names[before.mover or 0]} {', then '.join(parts)}."


def _lay_text(view: View, move: Move, is_pick: bool) -> str:
    laid = lay_text(move.card, move.flipped, OTHER)
    if move.card == view.pending:
        return f"{laid}, which matches {faces(view.matches(move.card), ' or ')}"
    if not move.taken:
        return f"{laid}, which stays"
    captured = (move.card, *move.taken)
    gain = f"+{sum(map(view.value, captured))}"
    if paid := bonus(captured, view.rules):
        gain += f", and {paid} from each player for the red fives"
    took = take_text(move.card, move.taken, OTHER)
    return f"{took} with {face(move.card)} ({gain})" if is_pick else f"{laid} and {took} ({gain})"
