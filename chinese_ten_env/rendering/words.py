"""Cards, points and moves in words, for every front end."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..core.cards import RANKS, SUIT_SYMBOLS, Card, is_sweep
from ..core.view import Move

Spelling = Callable[[Card], str]


class Verbs(NamedTuple):
    play: str
    flip: str
    take: str
    sweep: str


YOU = Verbs("play", "flip", "take", "sweep")
OTHER = Verbs("plays", "flips", "takes", "sweeps")
PAST = Verbs("played", "flipped", "took", "took")


def face(card: Card) -> str:
    """A card as it is printed: 10♥."""
    return RANKS[card.rank].replace("T", "10") + SUIT_SYMBOLS[card.suit]


def faces(cards: Iterable[Card], joint: str = " ") -> str:
    return joint.join(map(face, cards))


def points_text(points: float, signed: bool = False) -> str:
    """Whole points without a decimal, since only some pars have one."""
    text = format(points, "+.1f" if signed and points else ".1f")
    return text.removesuffix(".0")


def lay_text(card: Card, flipped: bool, verbs: Verbs, spell: Spelling = face) -> str:
    return f"{verbs.flip if flipped else verbs.play} {spell(card)}"


def take_text(card: Card, matched: Sequence[Card], verbs: Verbs, spell: Spelling = face) -> str:
    """What a laid card does with its matches."""
    if is_sweep(card, matched):
        return f"{verbs.sweep} {' '.join(map(spell, matched))}"
    return f"{verbs.take} {' or '.join(map(spell, matched))}" if matched else "stays"


def move_text(move: Move, verbs: Verbs, joint: str, spell: Spelling = face) -> str:
    laid = lay_text(move.card, move.flipped, verbs, spell)
    return laid + joint + take_text(move.card, move.taken, verbs, spell) if move.taken else laid


def rank_face(rank: int) -> str:
    return face(Card(4 * rank))[:-1]


def listed(words: Iterable[str], joint: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {joint} {last}" if first else last
