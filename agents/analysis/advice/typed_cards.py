"""The cards that a person types, before the rules or the number of players are settled."""

from dataclasses import dataclass

from chinese_ten_env import Card, InputError
from chinese_ten_env.core.cards import parse_cards
from chinese_ten_env.sim.positions import Standing

from .history import Past
from .possible import check_distinct, check_pairs, check_pick

Cards = tuple[Card, ...]


@dataclass(frozen=True)
class TypedCards:
    """The cards that a person can see. `piles` starts with their own, in the order of play."""

    hand: Cards
    table: Cards
    piles: tuple[Cards, ...] = ()
    gone: Cards = ()
    pending: Card | None = None
    bottom: Card | None = None
    past: Past | None = None
    """If it is given, the table and the piles follow from it."""
    standing: Standing = Standing()  # noqa: RUF009

    @property
    def taken(self) -> Cards:
        return sum(self.piles, self.gone)


def read_cards(option: str, text: str) -> Cards:
    try:
        return parse_cards(text)
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def read_card(option: str, text: str | None) -> Card | None:
    cards = read_cards(option, text or "")
    if len(cards) > 1:
        raise InputError(f"{option} takes one card, not {len(cards)}.")
    return cards[0] if cards else None


def check_cards(cards: TypedCards) -> None:
    """The checks that hold under all rules."""
    taken = {f"--pile number {n}": pile for n, pile in enumerate(cards.piles, 1)}
    taken["--gone"] = cards.gone
    laid = {"--table": cards.table, **taken}
    if cards.past:
        if cards.piles or cards.gone:
            raise InputError("The piles follow from the history. Drop --pile and --gone.")
        if len(cards.past.lays) % 2 and cards.pending is None:
            raise InputError(
                f"The history has an odd number of cards, {len(cards.past.lays)}. Give two for "
                "each turn: the card played and the card flipped."
            )
        laid = {"--opening": cards.past.opening, "--history": cards.past.lays}
    singles = {"--pending": cards.pending, "--bottom": cards.bottom}
    check_distinct(
        {"--hand": cards.hand, **laid}
        | {name: [card] for name, card in singles.items() if card is not None}
    )
    for name, pile in taken.items():
        check_pairs(name, pile)
    if cards.pending is not None and not cards.past:
        check_pick(cards.pending, cards.table)
    elif cards.pending is None and not cards.hand:
        raise InputError("The hand is empty, so there is nothing to choose. Give --hand.")
