"""From users' rules, options and written-out deals to the records that kernels read, and back."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from ..engine import dealing, matching
from ..engine.calls import deal_one
from ..engine.layout import MAX_DEALS
from ..engine.state import ALL_CARDS, REWARDS, SETUP, STATE, Array
from .cards import NAMES, RANKS, Card, card_names, from_bits, parse_cards, to_bits
from .errors import InputError, brief, flag, one_of, whole_number
from .rules import PRESETS, SWITCHES, CompleteRules, Rules

MAX_MATCH = MAX_DEALS
OPTIONS = frozenset(
    ("players", "rules", "deals", "reward", "auto_capture", "illegal", "opponents", "seat", "dtype")
)

Class = TypeVar("Class", bound=type)


def make_setup(
    rules: CompleteRules, deals: int = 1, reward: str = "points", auto_capture: bool = False
) -> Array:
    """An array of one SETUP record, from complete rules."""
    setups = np.zeros(1, SETUP)
    setups["values"], setups["total"] = list(rules.values.values()), rules.total
    setups["absent"] = ALL_CARDS & ~to_bits(rules.deck)
    for name in ("players", "hand_size", "red_five_bonus", *SWITCHES):
        setups[name] = getattr(rules, name)
    setups["deals"] = whole_number("deals", deals, 1, MAX_MATCH)
    setups["reward"] = REWARDS.index(one_of("reward", reward, REWARDS))
    setups["auto_capture"] = flag("auto_capture", auto_capture)
    return setups


def rules_of(setups: Array) -> CompleteRules:
    """The complete rules of a setup, under the name of the nearest preset."""
    setup = setups[0]
    players = int(setup["players"])
    settings = {name: setup[name].item() for name in ("hand_size", "red_five_bonus", *SWITCHES)}
    settings["values"] = dict(zip(NAMES, setup["values"].tolist(), strict=True))
    settings["ranks"] = "".join(RANKS[card.rank] for card in _cards_in_deck(setups)[::4])
    rules = Rules(**settings).for_players(players)
    presets = [Rules(name).for_players(players) for name in PRESETS if players in PRESETS[name]]
    nearest = min(presets, key=lambda preset: len(rules.differences(preset)))
    return Rules(nearest.preset, **settings).for_players(players)


def _cards_in_deck(setups: Array) -> tuple[Card, ...]:
    return from_bits(ALL_CARDS & ~int(setups["absent"][0]))


def bonus(captured: Iterable[Card], rules: CompleteRules) -> int:
    """What each other player pays for one capture, the laid card included."""
    return int(matching.bonus(make_setup(rules)[0], to_bits(captured)))


def dealer_place(rules: CompleteRules) -> int:
    """The dealer's place in the order of play, where 0 leads."""
    return int(dealing.dealer(np.zeros(1, STATE)[0], make_setup(rules)[0]))


def forfeits(illegal: str) -> bool:
    """Whether the `illegal` option asks for a forfeit rather than an error."""
    return one_of("illegal option", illegal, ("raise", "forfeit")) == "forfeit"


def checked_win_by(win_by: str) -> str:
    return one_of("way to win", win_by, ("points", "deals"))


def refuse_change(name: str) -> NoReturn:
    raise InputError(
        f"{brief(name)} can't be set here. Make a new environment with the options that you want."
    )


def fixed_options(*names: str) -> Callable[[Class], Class]:
    """A class decorator that makes assigning to `names` an error. It would have no effect."""

    def decorate(kind: Class) -> Class:
        for name in names:
            readable = getattr(kind, name, property())
            setattr(kind, name, readable.setter(lambda *_, name=name: refuse_change(name)))
        return kind

    return decorate


def deal_option(options: object) -> Any:
    """The deal among `reset`'s options, or None."""
    if options is None:
        return None
    if not isinstance(options, Mapping):
        raise InputError(f'options is a dict, such as {{"deal": ...}}, not {brief(options)}.')
    for name in sorted(OPTIONS.intersection(options)):
        fix = "Set env.opponents" if name == "opponents" else "Make a new environment"
        raise InputError(f"reset can't change {name}. {fix} instead.")
    return options.get("deal")


def deck_of(deal: Mapping[str, Any], setups: Array) -> list[Card]:
    """Check `deal`, and return its deck in the engine's order: stock, hands, table."""
    if not isinstance(deal, Mapping) or set(deal) != {"hands", "table", "stock"}:
        raise InputError('A deal is {"hands": [[...], ...], "table": [...], "stock": [...]}.')
    players, hand_size = int(setups["players"][0]), int(setups["hand_size"][0])
    hands = deal["hands"].tolist() if hasattr(deal["hands"], "tolist") else deal["hands"]
    if isinstance(hands, str) or not isinstance(hands, Sequence) or len(hands) != players:
        raise InputError(f"The deal needs a list of {players} hands, one for each player.")

    needed, stock_size = _cards_in_deck(setups), players * hand_size
    parts = [("The stock", parse_cards(deal["stock"]), stock_size)]
    parts += [(f"Hand {seat}", parse_cards(hand), hand_size) for seat, hand in enumerate(hands)]
    parts += [("The table", parse_cards(deal["table"]), len(needed) - 2 * stock_size)]
    deck = [card for _, cards, _ in parts for card in cards]

    if tuple(sorted(deck)) != needed:
        wrong = {
            "repeats": {card for card, copies in Counter(deck).items() if copies > 1},
            "lacks": set(needed) - set(deck),
            "adds": set(deck) - set(needed),
        }
        faults = [f"{verb} {card_names(sorted(cards))}" for verb, cards in wrong.items() if cards]
        raise InputError(
            f"The deal {' and '.join(faults)}. Give each of the {len(needed)} cards once."
        )
    for name, cards, size in parts:
        if len(cards) != size:
            raise InputError(f"{name} has {len(cards)} cards. These rules deal it {size}.")
    if dealing.needs_redeal(setups[0], to_bits(parts[-1][1])):
        raise InputError(
            "These rules deal such a table again: it has three of 5, 10, J, Q or K, "
            "or five cards of one group. Change the table."
        )
    return deck


def deal_deck(games: Array, setups: Array, deck: Sequence[int]) -> None:
    """Start a deal in the first of `games`, from a deck in the engine's order."""
    games["deck"][0, : len(deck)] = deck
    deal_one(games, setups)


def deal_of(deck: Sequence[int], rules: CompleteRules) -> dict[str, Any]:
    """The inverse of `deck_of`: a game's deck as the deal that `reset` takes."""
    names, stock, hand = [NAMES[card] for card in deck], rules.stock_size, rules.hand_size
    return {
        "hands": [names[start : start + hand] for start in range(stock, 2 * stock, hand)],
        "table": names[2 * stock : 2 * stock + rules.table_size],
        "stock": names[:stock],
    }
