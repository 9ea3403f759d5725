"""A deal's history, as a person types it: the opening table, and each card laid since."""

import re
from typing import NamedTuple

from chinese_ten_env import Card, InputError
from chinese_ten_env.core.cards import parse_cards
from chinese_ten_env.core.errors import brief, naming

_PICK_MARK = re.compile("[:：]")
_BETWEEN_TURNS = re.compile("[/|]")


class Past(NamedTuple):
    opening: tuple[Card, ...]
    lays: tuple[Card, ...]
    """Each turn's played card and then its flip."""
    picks: dict[Card, Card]
    """The match that a laid card took, where that was given."""


def read_past(opening: str | None, history: str | None) -> Past | None:
    """In `history`, 7D:3H says that 7D took 3H."""
    if opening is None:
        if history is not None:
            raise InputError("A history starts from the table as dealt. Give that with --opening.")
        return None
    with naming("--opening"):
        table = parse_cards(opening)
    lays: list[Card] = []
    picks: dict[Card, Card] = {}
    with naming("--history"):
        turns = [text.strip() for text in _BETWEEN_TURNS.split(history or "") if text.strip()]
        for number, text in enumerate(turns, 1):
            first, *rest = map(parse_cards, _PICK_MARK.split(text))
            lays += first
            for cards in rest:
                if not (first and cards) or lays[-1] in picks:
                    raise InputError(
                        "A colon stands between a card and the one it took, as in 7D:3H."
                    )
                picks[lays[-1]] = cards[0]
                lays += cards[1:]
            if len(lays) % 2 and number < len(turns):
                raise InputError(
                    f"{brief(text)} is not a whole turn. Give the card played and the card flipped."
                )
    return Past(table, tuple(lays), picks)
