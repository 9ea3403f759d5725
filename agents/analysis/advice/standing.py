"""How a match stands, as a person types it."""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from chinese_ten_env.core.errors import InputError, brief, whole_number
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.setups import MAX_MATCH
from chinese_ten_env.sim.positions import Standing


def read_standing(match: Any, earlier: Any) -> Standing:
    """Each of `earlier` is a finished deal's points, as numbers or as text."""
    is_listed = isinstance(earlier, Iterable) and not isinstance(earlier, str)
    deals = list(earlier) if is_listed else [earlier] * bool(earlier)
    if deals and all(isinstance(points, Integral) for points in deals):  # One deal's.
        deals = [deals]
    scores = tuple(map(_points, deals))
    if match is None and scores:
        raise InputError("--earlier gives the deals of a match. Give its length too, with --match.")
    length = 1 if match is None else whole_number("--match", match, 1, MAX_MATCH)
    if len(scores) >= length:
        raise InputError(
            f"After {len(scores)} earlier deals a match of {length} is over. Raise --match."
        )
    return Standing(length, scores)


def check_standing(standing: Standing, rules: CompleteRules) -> None:
    for points in standing.earlier:
        is_possible = min(points, default=0) >= -rules.red_five_bonus and sum(points) == rules.total
        if len(points) != rules.players or not is_possible:
            raise InputError(
                f"--earlier takes the points of all {rules.players} players in one deal, yours "
                f"first, and they add up to {rules.total}. {brief(points)} does not fit."
            )


def _points(deal: Any) -> tuple[int, ...]:
    is_listed = isinstance(deal, Iterable) and not isinstance(deal, str)
    words = list(map(str, deal)) if is_listed else re.findall(r"[^\s,;:/]+", str(deal))
    if not all(re.fullmatch(r"-?\d{1,6}", word) for word in words):
        raise InputError(f'--earlier takes a deal\'s points, such as "120 90", not {brief(deal)}.')
    return tuple(map(int, words))
