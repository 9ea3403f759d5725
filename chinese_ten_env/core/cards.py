"""Cards: their numbers and names, the ways that people type them, and which of them match."""

import numbers
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from ..engine import matching
from .errors import InputError, brief

RANKS = "A23456789TJQK"
SUITS = "CDHS"
SUIT_SYMBOLS = "♣♦♥♠"
DECK_SIZE = 52

NAMES = [rank + suit for rank in RANKS for suit in SUITS]
_NUMBERS = {spelling: n for n, name in enumerate(NAMES) for spelling in (name, name[::-1])}
# Phones add a variation selector after a suit's symbol, and pasted text has invisible marks.
_SYMBOLS_TO_LETTERS = str.maketrans(
    SUIT_SYMBOLS + "♧♢♡♤❤◆◇二三四五六七八九十",
    SUITS * 2 + "HDD23456789T",
    "\ufe0e\ufe0f\ufeff\u200b\u200e\u200f\u2060",
)
_SUIT_WORDS = {
    "C": "梅花|草花|CLUBS?",
    "D": "方[塊块片]|[紅红階阶][磚砖]|[磚砖][塊块]|菱形|DIAMONDS?",
    "H": "[紅红愛爱]心|[紅红]桃|HEARTS?",
    "S": "黑桃|葵扇|SPADES?",
}
_SEPARATORS = re.compile(r"""[-+.,;、。和/|()\[\]{}【】「」'"‘’“”]""")
_ONE_CARD = re.compile(rf"(?:10|[{RANKS}]) ?[{SUITS}]|[{SUITS}] ?(?:10|[{RANKS}])")


def _normalised(text: str) -> str:
    """In capitals, with letters for the suits. NFKC takes care of full-width forms."""
    text = unicodedata.normalize("NFKC", text).upper().translate(_SYMBOLS_TO_LETTERS)
    for letter, words in _SUIT_WORDS.items():
        text = re.sub(words, letter, text)
    return " ".join(text.split())


def _not_a_card(card: object) -> InputError:
    number = "" if isinstance(card, str) else "a number from 0 to 51, or "
    return InputError(
        f"{brief(card)} is not a card. Give {number}"
        "a rank (A, 2-10, J, Q, K) and a suit (C, D, H, S), such as 10H."
    )


class Card(int):
    """An int with a name: `rank * 4 + suit`, from `Card("AC")`, 0, to `Card("KS")`, 51.

    A name may be written as `TH`, `10h`, `h10`, `10♥`, `♥10` or `紅心10`.
    """

    __slots__ = ()

    def __new__(cls, card: "int | str | numbers.Integral") -> "Card":
        number = None
        if isinstance(card, str):
            number = _NUMBERS.get(card)
            if number is None and _ONE_CARD.fullmatch(name := _normalised(card)):
                number = _NUMBERS[name.replace(" ", "").replace("10", "T")]
        elif isinstance(card, numbers.Integral) and not isinstance(card, bool):
            number = int(card)
        if number is None or not 0 <= number < DECK_SIZE:
            raise _not_a_card(card)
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
        return NAMES[self]

    @property
    def is_red(self) -> bool:
        return SUITS[self.suit] in "DH"

    def __repr__(self) -> str:
        return self.name

    def __format__(self, spec: str) -> str:
        return format(int(self) if spec.endswith("d") else self.name, spec)


DECK = tuple(Card(number) for number in range(DECK_SIZE))


def parse_cards(cards: str | Iterable[Any]) -> tuple[Card, ...]:
    """Cards from a list of names or numbers, or from text, with or without separators."""
    if isinstance(cards, str):
        cards = [
            name
            for part in _SEPARATORS.split(unicodedata.normalize("NFKC", cards))
            for name in _names_in(part)
        ]
    if not isinstance(cards, Iterable):
        raise InputError(f'Expected a list of cards, such as ["AH", "9C"], not {brief(cards)}.')
    return tuple(Card(card) for card in cards)


def _names_in(text: str) -> list[str]:
    plain = _normalised(text)
    if not _ONE_CARD.sub("", plain).strip():
        return _ONE_CARD.findall(plain)
    # Name the first word that is left over once the cards before it are read.
    words, pending = text.split(), ""
    for word in words:
        if pending and _ONE_CARD.sub("", _normalised(f"{pending} {word}")).strip():
            break
        pending = "" if pending or not _ONE_CARD.sub("", _normalised(word)) else word
    raise _not_a_card(pending or text.strip())


def card_names(cards: Iterable[int]) -> str:
    return " ".join(NAMES[card] for card in cards)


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


def partner(rank: int) -> int:
    """The rank that matches `rank`."""
    return int(matching.partner(rank))


def matching_cards(card: Card, table: Iterable[Card]) -> tuple[Card, ...]:
    return from_bits(matching.matches(int(card), to_bits(table)) & ~(1 << card))


def is_sweep(card: Card, matched: Iterable[Card]) -> bool:
    return bool(matching.is_sweep(int(card), to_bits(matched)))
