"""How large a game's tree is, counted without building it."""

import functools
from collections import Counter

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.rules import CompleteRules

from ...kernels.sequence_form import card_classes

MAX_INFORMATION_SETS = 15_000_000

Shape = tuple[int, ...]
"""The sizes of the classes of cards, in rising order."""


class NotEnumerable(InputError):
    """A game that has no exact answer here."""


def require_enumerable(rules: CompleteRules, merge_suits: bool, advice: str) -> None:
    """With suits apart it is enough that one opening table's tree fits."""
    if (size := information_sets(rules, merge_suits, merge_suits)) > MAX_INFORMATION_SETS:
        counted = (
            "up to suits" if merge_suits else "for each opening table" * bool(rules.table_size)
        )
        raise NotEnumerable(
            f"This game is too large: it has {size:.2g} information sets {counted}".rstrip()
            + f", and the limit is {MAX_INFORMATION_SETS:,}. {advice}"
        )
    if rules.players > 3 or rules.bottom_card:
        fault = "bottom_card" if rules.bottom_card else "4 players"
        raise NotEnumerable(
            f"Exact answers are for 2 or 3 players who see no stock card, not {fault}. {advice}"
        )


def fits_whole(rules: CompleteRules) -> bool:
    """Whether a best response can be found for all opening tables at once."""
    is_supported = rules.is_short and rules.players <= 3 and not rules.bottom_card
    return is_supported and information_sets(rules, merge_suits=False) <= MAX_INFORMATION_SETS


def information_sets(rules: CompleteRules, merge_suits: bool, all_openings: bool = True) -> int:
    """Those with two cards or more in hand."""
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
    """What can be left when so many cards are drawn, and by how many distinct draws."""
    if not shape:
        return Counter([] if cards else [()])
    left = Counter[Shape]()
    for drawn in range(min(shape[0], cards) + 1):
        kept = [shape[0] - drawn] if drawn < shape[0] else []
        for rest, ways in _draws(shape[1:], cards - drawn).items():
            left[tuple(sorted([*kept, *rest]))] += ways
    return left
