"""Which decks, and which sizes of hands and table, make a game that ends with an empty table."""

import re
from collections.abc import Sequence
from math import comb
from typing import Any

import numpy as np

from ..engine.dealing import most_of_a_group
from ..engine.layout import MAX_TABLE_SIZE
from ..engine.matching import partner
from .cards import DECK, RANKS, Card
from .errors import InputError, brief

MAX_HAND_SIZE = 13
# A fifth card allows a table, such as A A A 9 9, that no order of play clears.
SAFE_TABLE_SIZE = 4
_LEAST_SHARE_KEPT = 0.001


def checked_ranks(ranks: Any) -> str:
    """Ranks as people write them, such as "a 9 10" or ["A", 9], in the deck's order."""
    parts = ranks if isinstance(ranks, list | tuple) else [ranks]
    text = re.sub(r"[\s,]", "", " ".join(map(str, parts)).upper().replace("10", "T"))
    if not text or set(text) - set(RANKS):
        raise InputError(f'ranks takes some of {RANKS}, such as "A9K", not {brief(ranks)}.')
    for rank in text:
        if text.count(rank) > 1:
            raise InputError(f"ranks has {rank} twice. Keep one.")
        if (match := RANKS[partner(RANKS.index(rank))]) not in text:
            raise InputError(
                f"A deck with the rank {rank} but no {match} can't clear: nothing would take "
                f"those cards. Add {match} to ranks, or drop {rank}."
            )
    return "".join(rank for rank in RANKS if rank in text)


def cards_of_ranks(ranks: str) -> tuple[Card, ...]:
    return tuple(card for card in DECK if RANKS[card.rank] in ranks)


def fitting_sizes(
    cards: int, players: int, hand: int | None, table: int | None, usual_table: int
) -> dict[str, int]:
    """The sizes of hand and table that use up `cards`, given either, both or neither."""
    table_by_hand = {size: cards - 2 * players * size for size in range(MAX_HAND_SIZE, 0, -1)}
    fitting = {h: t for h, t in table_by_hand.items() if 0 <= t <= MAX_TABLE_SIZE}
    if not fitting:
        raise InputError(f"{cards} cards are too few for {players} players. Add ranks.")
    if hand is None and table is None and usual_table in fitting.values():
        table = usual_table
    for hand_size, table_size in fitting.items():
        if hand in (None, hand_size) and table in (None, table_size):
            return {"hand_size": hand_size, "table_size": table_size}
    choices = ", ".join(f"{h}/{t}" for h, t in fitting.items())
    raise InputError(
        "These sizes make no game that clears: the stock needs one card for each card in a hand, "
        f"and the table takes the rest of the {cards}, {MAX_TABLE_SIZE} at most. "
        f"With {players} players, hand_size/table_size can be {choices}."
    )


def require_clearing(ranks: str, table_size: int, redeal: bool) -> None:
    if table_size > SAFE_TABLE_SIZE and not redeal:
        raise InputError(
            f"An opening table of {table_size} cards may never clear "
            "(with A A A 9 9 on it, an ace and a nine stay to the end). Set redeal = true."
        )
    deck = cards_of_ranks(ranks)
    tables = comb(len(deck), table_size)
    if redeal and tables_kept((), deck, table_size) < _LEAST_SHARE_KEPT * tables:
        raise InputError(
            f"Hardly any opening table of {table_size} from these {len(deck)} cards can clear, so "
            "redeal would never end. Lower table_size, or add ranks."
        )


def tables_kept(lying: Sequence[Card], offered: Sequence[Card], more: int) -> int:
    """The number of ways to add `more` of `offered` to `lying` that `redeal` would accept."""
    ways = np.ones(1, np.int64)  # ways[n]: the ways to add n cards from the groups so far.
    for group in {frozenset((rank, partner(rank))) for rank in range(len(RANKS))}:
        room = most_of_a_group(min(group)) - sum(card.rank in group for card in lying)
        free = sum(card.rank in group for card in offered)
        ways = np.convolve(ways, [comb(free, n) if n <= room else 0 for n in range(more + 1)])
    return int(ways[more])
