"""Questions about the rules or a view, answered by the engine, which front ends can't import."""

from collections.abc import Iterable

import numpy as np

from ..engine import dealing, matching, sampling
from ..engine.state import STATE
from .cards import Card, from_bits, to_bits
from .rules import CompleteRules
from .setups import make_setup
from .view import View


def partner(rank: int) -> int:
    """The rank that matches `rank`."""
    return int(matching.partner(rank))


def is_sweep(card: Card, matched: Iterable[Card]) -> bool:
    return bool(matching.is_sweep(int(card), to_bits(matched)))


def bonus(captured: Iterable[Card], rules: CompleteRules) -> int:
    """What each other player pays for one capture, the laid card included."""
    return int(matching.bonus(make_setup(rules)[0], to_bits(captured)))


def dealer_place(rules: CompleteRules) -> int:
    """The dealer's place in the order of play, where 0 leads."""
    return int(dealing.dealer(np.zeros(1, STATE)[0], make_setup(rules)[0]))


def opening_table(view: View) -> tuple[Card, ...]:
    cards, tables = np.empty((2, 64), np.int64)
    sampling.rewind(view._game, cards, tables)
    return from_bits(tables[1]) if view.history else view.table


def opening_piles(view: View) -> list[list[Card]]:
    """The piles before the first turn: empty, but for a dealer's four."""
    by_moves = {card for move in view.history for card in (move.card, *move.taken)}
    return [[card for card in pile if card not in by_moves] for pile in view.piles]


def stock_left(view: View) -> int:
    return view.rules.stock_size - int(view._game["lays"]) // 2
