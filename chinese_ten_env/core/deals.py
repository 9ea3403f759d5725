"""Deals that users write out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..engine.dealing import needs_redeal
from ..engine.state import Array
from .cards import DECK, Card, card_names, parse_cards, to_bits
from .errors import InputError, brief
from .setups import OPTIONS, deck_in

_PARTS = ("hands", "table", "stock")


def deal_option(options: object) -> Any:
    """The deal among `reset`'s options, or None."""
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f'options is a dict, such as {{"deal": ...}}, not {brief(options)}.')
    for name in sorted(OPTIONS.intersection(options or ())):
        fix = "Set env.opponents" if name == "opponents" else "Make a new environment"
        raise InputError(f"reset can't change {name}. {fix} instead.")
    return options.get("deal") if options else None


def deck_of(deal: Mapping[str, Any], setups: Array) -> list[Card]:
    """The deck, in the engine's order, that gives `deal`."""
    if not isinstance(deal, Mapping) or set(deal) != set(_PARTS):
        raise InputError('A deal is {"hands": [[...], ...], "table": [...], "stock": [...]}.')
    players, hand_size = int(setups["players"][0]), int(setups["hand_size"][0])
    hands = deal["hands"].tolist() if hasattr(deal["hands"], "tolist") else deal["hands"]
    if isinstance(hands, str) or not isinstance(hands, Sequence) or len(hands) != players:
        raise InputError(f"The deal needs a list of {players} hands, one for each player.")

    stock_size = players * hand_size
    parts = [("The stock", parse_cards(deal["stock"]), stock_size)]
    parts += [(f"Hand {seat}", parse_cards(hand), hand_size) for seat, hand in enumerate(hands)]
    parts += [("The table", parse_cards(deal["table"]), len(deck_in(setups)) - 2 * stock_size)]
    deck = [card for _, cards, _ in parts for card in cards]

    copies = Counter(deck)
    repeated = card_names(card for card in DECK if copies[card] > 1)
    missing = card_names(card for card in deck_in(setups) if not copies[card])
    foreign = card_names(sorted(copies.keys() - set(deck_in(setups))))
    kinds = {"repeats": repeated, "lacks": missing, "adds": foreign}
    faults = [f"{verb} {cards}" for verb, cards in kinds.items() if cards]
    if faults:
        raise InputError(
            f"The deal {' and '.join(faults)}. Give each of the {len(deck_in(setups))} cards once."
        )
    for name, cards, size in parts:
        if len(cards) != size:
            raise InputError(f"{name} has {len(cards)} cards. These rules deal it {size}.")
    if needs_redeal(setups[0], to_bits(parts[-1][1])):
        raise InputError(
            "These rules deal such a table again: it has three of 5, 10, J, Q or K, "
            "or five cards of one group. Change the table."
        )
    return deck


def deal_of(games: Array, setups: Array) -> dict[str, Any]:
    """The current deal of the first of `games` as it was dealt, in the form that `reset` takes."""
    names = [DECK[card].name for card in games["deck"][0, : len(deck_in(setups))]]
    hand_size = int(setups["hand_size"][0])
    stock_size = int(setups["players"][0]) * hand_size
    starts = range(stock_size, 2 * stock_size, hand_size)
    return {
        "hands": [names[start : start + hand_size] for start in starts],
        "table": names[2 * stock_size :],
        "stock": names[:stock_size],
    }
