"""Cards and advice in words, for every front end."""

from collections.abc import Iterable

from chinese_ten_env import Card, View
from chinese_ten_env.cards import RANKS, SUIT_SYMBOLS
from chinese_ten_env.engine.matching import partner

from .rollouts import Advice


def face(card: Card) -> str:
    """A card as it is printed: 10♥."""
    return RANKS[card.rank].replace("T", "10") + SUIT_SYMBOLS[card.suit]


def faces(cards: Iterable[Card], joint: str = " ") -> str:
    return joint.join(map(face, cards))


def effect(view: View, card: Card) -> str:
    """What playing a card would do at once."""
    matched = view.matches(card)
    if len(matched) == 3 and partner(card.rank) == card.rank:
        return f"sweeps {faces(matched)}"
    return f"takes {faces(matched, ' or ')}" if matched else "stays"


def verdict(view: View, advice: Advice) -> str:
    """The card to choose, and those that the samples can't tell from it."""
    best, *others = advice.cards
    choice = f"{'Play' if view.pending is None else 'Take'} {face(best.card)}"
    if not others:
        return f"{choice}: it is the only legal card."
    if close := [other.card for other in others if other.may_be_best]:
        return f"{choice}. Too close to call: {faces(close)}."
    return f"{choice}: {-others[0].gap.mean:.1f} points ahead of {face(others[0].card)}."
