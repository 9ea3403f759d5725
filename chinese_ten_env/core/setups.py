"""Between `Rules` with an environment's options, and the record that the kernels read."""

from collections.abc import Callable
from typing import NoReturn, TypeVar

import numpy as np

from ..engine.layout import MAX_DEALS
from ..engine.state import ALL_CARDS, REWARDS, SETUP, Array
from .cards import DECK, RANKS, Card, from_bits, to_bits
from .errors import InputError, brief, flag, one_of, whole_number
from .presets import PRESETS
from .rules import SWITCHES, CompleteRules, Rules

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
    settings["values"] = dict(zip((c.name for c in DECK), setup["values"].tolist(), strict=True))
    settings["ranks"] = "".join(RANKS[card.rank] for card in deck_in(setups)[::4])
    rules = Rules(**settings).for_players(players)
    presets = [Rules(name).for_players(players) for name in PRESETS if players in PRESETS[name]]
    nearest = min(presets, key=lambda preset: len(rules.differences(preset)))
    return Rules(nearest.preset, **settings).for_players(players)


def deck_in(setups: Array) -> tuple[Card, ...]:
    return from_bits(ALL_CARDS & ~int(setups["absent"][0]))


def forfeits(illegal: str) -> bool:
    """Whether the `illegal` option asks for a forfeit rather than an error."""
    return one_of("illegal option", illegal, ("raise", "forfeit")) == "forfeit"


def refuse_change(name: str) -> NoReturn:
    raise InputError(
        f"{brief(name)} can't be set here. Make a new environment with the options that you want."
    )


def fixed_options(*names: str) -> Callable[[Class], Class]:
    """A class decorator: assigning to these raises, where Python would accept it to no effect."""

    def decorate(kind: Class) -> Class:
        for name in names:
            readable = getattr(kind, name, property())
            setattr(kind, name, readable.setter(lambda *_, name=name: refuse_change(name)))
        return kind

    return decorate
