"""Advice in words, for every front end."""

from chinese_ten_env import Card, View
from chinese_ten_env.rendering.words import OTHER, face, faces, take_text

from .estimates import Advice


def effect(view: View, card: Card) -> str:
    """What playing a card would do at once."""
    return take_text(card, view.matches(card), OTHER)


def verdict(view: View, advice: Advice) -> str:
    """The card to choose, and those that the samples can't tell from it."""
    best, *others = advice.cards
    choice = f"{'Play' if view.pending is None else 'Take'} {face(best.card)}"
    if not others:
        return f"{choice}: it is the only legal card."
    if close := [other.card for other in others if other.may_be_best]:
        return f"{choice}. Too close to call: {faces(close)}."
    return f"{choice}: {-others[0].gap.mean:.1f} points ahead of {face(others[0].card)}."
