"""A game's opening tables and information sets, counted without building its tree."""

import functools
from collections import Counter
from itertools import combinations
from math import comb

import numpy as np

from chinese_ten_env.core.cards import Card
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.rules import CompleteRules, tables_kept

from ...kernels.sequence_form import card_classes

MAX_INFORMATION_SETS = 15_000_000

Opening = tuple[Card, ...]
Shape = tuple[int, ...]
"""The sizes of the classes of cards, in rising order."""


class NotEnumerable(InputError):
    """The game is too large, or has a rule that the exact methods lack."""


def openings(rules: CompleteRules) -> list[Opening]:
    """The opening tables that can be dealt, all equally likely."""
    return [table for table in combinations(rules.deck, rules.table_size) if _is_kept(table, rules)]


def count_openings(rules: CompleteRules) -> int:
    deck, size = rules.deck, rules.table_size
    return tables_kept((), deck, size) if rules.redeal else comb(len(deck), size)


def draw_openings(rules: CompleteRules, most: int, rng: np.random.Generator) -> list[Opening]:
    """Up to `most` distinct random openings, without listing them all."""
    drawn, wanted = dict[Opening, None](), min(most, count_openings(rules))
    while len(drawn) < wanted:
        table = tuple(map(Card, sorted(rng.choice(rules.deck, rules.table_size, replace=False))))
        if _is_kept(table, rules):
            drawn[table] = None
    return list(drawn)


def _is_kept(table: Opening, rules: CompleteRules) -> bool:
    return not rules.redeal or bool(tables_kept(table, (), 0))


def require_enumerable(rules: CompleteRules, merge_suits: bool) -> None:
    """The solver merges suits, and needs the whole tree. A best response needs one opening's."""
    advice = "Use a shorter deck, such as --rules short."
    if (size := information_sets(rules, merge_suits, merge_suits)) > MAX_INFORMATION_SETS:
        counted = " up to suits" if merge_suits else " for each opening" * bool(rules.table_size)
        raise NotEnumerable(
            f"This game is too large: it has {size:.2g} information sets{counted}, and the limit "
            f"is {MAX_INFORMATION_SETS:,}. {advice}"
        )
    if rules.players > 3 or rules.bottom_card:
        fault = "bottom_card" if rules.bottom_card else "4 players"
        raise NotEnumerable(
            f"There is no exact answer with {fault}. Use other rules or fewer players."
        )


def fits_whole(rules: CompleteRules) -> bool:
    """Whether a best response can be found for all opening tables at once."""
    is_supported = rules.is_short and rules.players <= 3 and not rules.bottom_card
    return is_supported and information_sets(rules, merge_suits=False) <= MAX_INFORMATION_SETS


def information_sets(rules: CompleteRules, merge_suits: bool, all_openings: bool = True) -> int:
    """The information sets at which the mover holds two cards or more."""
    classes = Counter(card_classes(rules, merge_suits)[list(rules.deck)].tolist())
    nodes = _draws(tuple(sorted(classes.values())), rules.table_size)
    if not all_openings:
        nodes = Counter([max(nodes, key=len)])
    total = 0
    for turn in range(rules.stock_size - rules.players):
        hand = rules.hand_size - turn // rules.players
        total += sum(number * _draws(shape, hand).total() for shape, number in nodes.items())
        nodes = _after_a_lay(_after_a_lay(nodes))
    return total


def _after_a_lay(nodes: Counter[Shape]) -> Counter[Shape]:
    after = Counter[Shape]()
    for shape, number in nodes.items():
        after.update({rest: number * ways for rest, ways in _draws(shape, 1).items()})
    return after


@functools.cache
def _draws(shape: Shape, cards: int) -> Counter[Shape]:
    """Each shape that drawing this many cards can leave, with its number of distinct draws."""
    if not shape:
        return Counter([] if cards else [()])
    left = Counter[Shape]()
    for drawn in range(min(shape[0], cards) + 1):
        kept = [shape[0] - drawn] if drawn < shape[0] else []
        for rest, ways in _draws(shape[1:], cards - drawn).items():
            left[tuple(sorted([*kept, *rest]))] += ways
    return left
