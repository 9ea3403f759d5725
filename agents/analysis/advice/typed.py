"""Reading a position as a person types it, with the checks that hold under all rules."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from chinese_ten_env.core.cards import (
    RANKS,
    Card,
    card_names,
    is_sweep,
    matching_cards,
    parse_cards,
    partner,
)
from chinese_ten_env.core.errors import InputError, brief, naming, whole_number
from chinese_ten_env.core.setups import MAX_MATCH
from chinese_ten_env.core.view import View, opening_piles, opening_table
from chinese_ten_env.sim.positions import Standing

Cards = tuple[Card, ...]

MATCHING_RANKS = sorted({tuple(sorted({rank, partner(rank)})) for rank in range(len(RANKS))})
"""A-9, 2-8, 3-7 and 4-6; and 5, 10, J, Q and K, each by itself."""


class History(NamedTuple):
    opening: Cards
    lays: Cards
    """Each turn's played card and then its flip."""
    picks: dict[Card, Card]
    """The match that a laid card took, where that was given."""


class TypedCards(NamedTuple):
    """The cards that a person can see. `piles` starts with their own, in the order of play."""

    hand: Cards
    table: Cards
    piles: tuple[Cards, ...] = ()
    gone: Cards = ()
    pending: Card | None = None
    bottom: Card | None = None
    history: History | None = None
    """If it is given, the table and the piles follow from it."""
    standing: Standing = Standing()

    @property
    def taken(self) -> Cards:
        return sum(self.piles, self.gone)


def read_typed(given: Mapping[str, Any]) -> TypedCards:
    """From the options of `advise`. Cards may be text, numbers, or lists of either."""
    piles = given.get("piles") or ()
    piles = [piles] if isinstance(piles, str | int) else piles
    cards = TypedCards(
        hand=_read_cards("--hand", given.get("hand")),
        table=_read_cards("--table", given.get("table")),
        piles=tuple(_read_cards("--pile", pile) for pile in piles),
        gone=_read_cards("--gone", given.get("gone")),
        pending=_read_card("--pending", given.get("pending")),
        bottom=_read_card("--bottom", given.get("bottom")),
        history=_read_history(given.get("opening"), given.get("history")),
        standing=_read_standing(given.get("match"), given.get("earlier")),
    )
    _check(cards)
    return cards


def typed_options(view: View) -> list[str]:
    """The reverse: the options that give a view of a single deal, with its history."""
    lays, table = [], list(opening_table(view))
    for move in view.history[: len(view.history) - (view.pending is not None)]:
        had_to_pick = len(matching_cards(move.card, table)) > len(move.taken)
        lays.append(f"{move.card}:{move.taken[0]}" if had_to_pick else move.card.name)
        table = [card for card in table if card not in move.taken] + [move.card] * (not move.taken)
    # The dealer's four were on the table as dealt.
    opening = [*opening_table(view), *(card for pile in opening_piles(view) for card in pile)]
    options = ["--hand", card_names(view.hand), "--opening", card_names(opening)]
    options += ["--history", " ".join(lays)] * bool(lays)
    for name, card in ("--pending", view.pending), ("--bottom", view.bottom):
        options += [] if card is None else [name, card.name]
    return options


def of_ranks(cards: Iterable[Card], *ranks: int) -> list[Card]:
    return sorted(card for card in cards if card.rank in ranks)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _text(cards: Any) -> str:
    if _is_list(cards):
        return " ".join(map(_text, cards))
    if cards is None or isinstance(cards, str):
        return cards or ""
    return Card(cards).name


def _read_cards(option: str, cards: Any) -> Cards:
    with naming(option):
        return parse_cards(_text(cards))


def _read_card(option: str, card: Any) -> Card | None:
    if len(cards := _read_cards(option, card)) > 1:
        raise InputError(f"{option} takes one card, not {len(cards)}.")
    return cards[0] if cards else None


def _read_history(opening: Any, history: Any) -> History | None:
    """In `history`, 7D:3H says that 7D took 3H, and a slash may end a turn."""
    if opening is None:
        if history is not None:
            raise InputError("A history starts from the table as dealt. Give that with --opening.")
        return None
    lays: list[Card] = []
    picks: dict[Card, Card] = {}
    with naming("--history"):
        turns = [text.strip() for text in re.split("[/|]", _text(history)) if text.strip()]
        for number, text in enumerate(turns, 1):
            first, *rest = map(parse_cards, re.split("[:：]", text))
            lays += first
            for cards in rest:
                if not (first and cards) or lays[-1] in picks:
                    raise InputError("A colon stands between a card and its pick, as in 7D:3H.")
                picks[lays[-1]] = cards[0]
                lays += cards[1:]
            if len(lays) % 2 and number < len(turns):
                raise InputError(f"{brief(text)} is not a whole turn. Give its play and its flip.")
    return History(_read_cards("--opening", opening), tuple(lays), picks)


def _read_standing(match: Any, earlier: Any) -> Standing:
    """`earlier` is one finished deal's points, or a list of those."""
    deals = list(earlier) if _is_list(earlier) else [earlier] * bool(earlier)
    if deals and all(isinstance(points, Integral) for points in deals):
        deals = [deals]
    scores = tuple(map(_read_points, deals))
    if match is None and scores:
        raise InputError("--earlier gives the deals of a match. Give its length too, with --match.")
    length = 1 if match is None else whole_number("--match", match, 1, MAX_MATCH)
    if len(scores) >= length:
        raise InputError(f"After {len(scores)} deals a match of {length} is over. Raise --match.")
    return Standing(length, scores)


def _read_points(deal: Any) -> tuple[int, ...]:
    words = list(map(str, deal)) if _is_list(deal) else re.findall(r"[^\s,;:/]+", str(deal))
    if not all(re.fullmatch(r"-?\d{1,6}", word) for word in words):
        raise InputError(f'--earlier takes a deal\'s points, such as "120 90", not {brief(deal)}.')
    return tuple(map(int, words))


def _check(cards: TypedCards) -> None:
    taken = {f"--pile number {n}": pile for n, pile in enumerate(cards.piles, 1)}
    taken["--gone"] = cards.gone
    laid = {"--table": cards.table, **taken}
    if cards.history:
        if cards.piles or cards.gone:
            raise InputError("The piles follow from the history. Drop --pile and --gone.")
        if len(cards.history.lays) % 2 and cards.pending is None:
            raise InputError(
                f"The history has an odd number of cards, {len(cards.history.lays)}. Give two for "
                "each turn: the card played and the card flipped."
            )
        laid = {"--opening": cards.history.opening, "--history": cards.history.lays}
    singles = {"--pending": cards.pending, "--bottom": cards.bottom}
    _check_distinct(
        {"--hand": cards.hand, **laid}
        | {name: [card] for name, card in singles.items() if card is not None}
    )
    for name, pile in taken.items():
        _check_pairs(name, pile)
    if cards.pending is not None and not cards.history:
        _check_pick(cards.pending, cards.table)
    elif cards.pending is None and not cards.hand:
        raise InputError("The hand is empty, so there is nothing to choose. Give --hand.")


def _check_distinct(places: Mapping[str, Sequence[Card]]) -> None:
    copies = Counter(card for cards in places.values() for card in cards)
    for card, number in copies.items():
        if number > 1:
            where = " and ".join(name for name, cards in places.items() if card in cards)
            raise InputError(f"{card} is given {number} times, in {where}. Give each card once.")


def _check_pairs(name: str, taken: Sequence[Card]) -> None:
    """Cards are taken two or four at a time, so they must all pair off."""
    for ranks in MATCHING_RANKS:
        cards = of_ranks(taken, *ranks)
        if len(cards) % 2 or len(of_ranks(cards, ranks[0])) != len(of_ranks(cards, ranks[-1])):
            raise InputError(
                f"The cards in {name} are not matched pairs: {card_names(cards)} can't all have "
                "been taken. List both cards of every capture, those worth nothing too."
            )


def _check_pick(pending: Card, table: Sequence[Card]) -> None:
    matched = matching_cards(pending, sorted(table))
    if is_sweep(pending, matched):
        raise InputError(f"{pending} sweeps {card_names(matched)}, so there is nothing to pick.")
    if len(matched) < 2:
        raise InputError(
            f"{pending} matches {card_names(matched) or 'no card'} on the table, so there is "
            "nothing to pick. --pending is for a laid card with two or more matches."
        )
