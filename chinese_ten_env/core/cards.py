"""Cards: their numbers, their names, and the ways that people type them."""

import numbers
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from .errors import InputError, brief

RANKS = "A23456789TJQK"
SUITS = "CDHS"
SUIT_SYMBOLS = "♣♦♥♠"
DECK_SIZE = 52

_NAMES = [rank + suit for rank in RANKS for suit in SUITS]
_NUMBERS = {spelling: n for n, name in enumerate(_NAMES) for spelling in (name, name[::-1])}
# Phones add a variation selector after a suit's symbol.
_SYMBOLS_TO_LETTERS = str.maketrans(SUIT_SYMBOLS + "♧♢♡♤", SUITS * 2, "\ufe0e\ufe0f")


class Card(int):
    """An int with a name: `rank * 4 + suit`, from `Card("AC")`, 0, to `Card("KS")`, 51.

    A name may be written as `TH`, `10h`, `h10`, `10♥` or `♥10`.
    """

    __slots__ = ()

    def __new__(cls, card: "int | str | numbers.Integral") -> "Card":
        number = None
        if isinstance(card, str):
            name = unicodedata.normalize("NFKC", card).strip().upper()  # Full-width letters too.
            number = _NUMBERS.get(name.translate(_SYMBOLS_TO_LETTERS).replace("10", "T"))
        elif isinstance(card, numbers.Integral) and not isinstance(card, bool):
            number = int(card)
        if number is None or not 0 <= number < DECK_SIZE:
            raise InputError(
                f"{brief(card)} is not a card. Give a number from 0 to 51, "
                "or a rank (A, 2-10, J, Q, K) and a suit (C, D, H, S), such as 10H."
            )
        return super().__new__(cls, number)

    @property
    def rank(self) -> int:
        """0 for an ace to 12 for a king."""
        return self // 4

    @property
    def suit(self) -> int:
        """0 to 3: clubs, diamonds, hearts, spades."""
        return self % 4

    @property
    def name(self) -> str:
        return _NAMES[self]

    @property
    def is_red(self) -> bool:
        return SUITS[self.suit] in "DH"

    def __repr__(self) -> str:
        return self.name

    def __format__(self, spec: str) -> str:
        return format(int(self) if spec.endswith("d") else self.name, spec)


DECK = tuple(Card(number) for number in range(DECK_SIZE))


def parse_cards(cards: str | Iterable[Any]) -> tuple[Card, ...]:
    """Cards from a list of names or numbers, or from text split by spaces or commas."""
    if isinstance(cards, str):
        cards = re.findall(r"[^\s,，、]+", cards)
    if not isinstance(cards, Iterable):
        raise InputError(f'Expected a list of cards, such as ["AH", "9C"], not {brief(cards)}.')
    return tuple(Card(card) for card in cards)


def card_names(cards: Iterable[int]) -> str:
    return " ".join(_NAMES[card] for card in cards)


def to_bits(cards: Iterable[int]) -> int:
    """The set of cards as the engine holds it: bit n is card n."""
    return sum({1 << int(card) for card in cards})


def from_bits(bits: int) -> tuple[Card, ...]:
    """The cards of a bit set, lowest first."""
    cards = []
    bits = int(bits)
    while bits:
        lowest = bits & -bits
        cards.append(DECK[lowest.bit_length() - 1])
        bits ^= lowest
    return tuple(cards)
