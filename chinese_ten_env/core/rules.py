"""`Rules`: a preset (the standard game, a regional one or a short deck), with house rules."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from math import comb
from typing import Any

import numpy as np

from ..engine.dealing import most_of_a_group
from ..engine.layout import MAX_TABLE_SIZE
from .cards import DECK, RANKS, Card, partner
from .errors import InputError, brief, check_version, flag, naming, one_of, unknown, whole_number
from .files import read_toml

RULES_VERSION = 1
MAX_PLAYERS = 4
MAX_VALUE = 255
MAX_HAND_SIZE = 13
# A fifth card allows a table, such as A A A 9 9, that no order of play clears.
SAFE_TABLE_SIZE = 4
# With `redeal`, at least this share of all opening tables must be accepted.
_LEAST_SHARE_KEPT = 0.001

SWITCHES = ("must_capture", "bottom_card", "dealer_leads", "loser_leads", "redeal")
_RANGES = {
    "players": (2, MAX_PLAYERS),
    "hand_size": (1, MAX_HAND_SIZE),
    "table_size": (0, MAX_TABLE_SIZE),
    "red_five_bonus": (0, MAX_VALUE),
}


_PIPS = {card: min(card.rank + 1, 10) for card in DECK}
_RED_VALUES = {card.name: _PIPS[card] if card.is_red else 0 for card in DECK}
_RED_VALUES |= {"9D": 10, "9H": 10, "AD": 20, "AH": 20}
_FROG_VALUES = {card.name: 0 if card.is_red else _PIPS[card] for card in DECK}
_FROG_VALUES |= {"AS": 50, "AC": 0}
_BLACK_ACES = {2: {}, 3: {"AS": 30}, 4: {"AS": 30, "AC": 40}}


def _standard(players: int) -> dict[str, Any]:
    settings = {"ranks": RANKS, "table_size": 4, "red_five_bonus": 0}
    return (
        settings | dict.fromkeys(SWITCHES, False) | {"values": _RED_VALUES | _BLACK_ACES[players]}
    )


_TAIWAN = _standard(4) | {"dealer_leads": True, "bottom_card": True}
_MAIN_MERAH = {"values": _RED_VALUES, "dealer_leads": True, "loser_leads": True, "redeal": True}

# name -> number of players -> settings
PRESETS: dict[str, dict[int, dict[str, Any]]] = {
    "standard": {players: _standard(players) for players in (2, 3, 4)},
    "taiwan": {4: _TAIWAN | {"values": _RED_VALUES | {"AS": 30}, "red_five_bonus": 10}},
    "taiwan-280": {4: _TAIWAN | {"red_five_bonus": 20}},
    "red-frog": {players: _standard(players) | {"values": _FROG_VALUES} for players in (2, 3, 4)},
    "main-merah": {
        2: _standard(2) | _MAIN_MERAH | {"table_size": 12},
        3: _standard(3) | _MAIN_MERAH | {"table_size": 10},
    },
    "mini": {2: _standard(2) | {"ranks": "A9", "table_size": 0}},
    "short": {n: _standard(n) | {"ranks": "A9K", "table_size": 0} for n in (2, 3)},
}


def _preset_ranks(preset: str) -> str:
    return str(next(iter(PRESETS[preset].values()))["ranks"])


class _FrozenValues(dict[str, int]):
    """Complete rules are cached and shared, so an edit would change other games."""

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("Rules can't be changed. Make new ones with Rules(values={...}).")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


@dataclass(frozen=True)
class Rules:
    """A preset and any house rules. A setting left at None is the preset's."""

    preset: str = "standard"
    _: dataclasses.KW_ONLY
    players: int | None = None
    """Set when the rules are for one number of players only."""
    values: Mapping[str, int] | None = dataclasses.field(default=None, hash=False)
    """Points by card name. Cards that are not named keep the preset's value."""
    hand_size: int | None = None
    table_size: int | None = None
    """The stock has one card for each turn, so either size determines the other."""
    must_capture: bool | None = None
    """A player who holds a card that captures must play such a card."""
    bottom_card: bool | None = None
    """The last seat, who will flip it, sees the bottom card of the stock."""
    red_five_bonus: int | None = None
    """What each other player pays to one who takes both red fives with one laid card."""
    dealer_leads: bool | None = None
    """The dealer plays first instead of last."""
    loser_leads: bool | None = None
    """In a match the last deal's worst scorer leads, instead of the next seat."""
    redeal: bool | None = None
    """Deal again if the table has three of 5, 10, J, Q or K, or five cards of one group."""
    ranks: str | None = None
    """The ranks in the deck, such as "A9K", with all four suits of each."""

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {"preset": one_of("preset", self.preset, PRESETS)}
        ranks = _preset_ranks(checked["preset"]) if self.ranks is None else self.ranks
        checked["ranks"] = _checked_ranks(ranks)
        for name, (low, high) in _RANGES.items():
            if getattr(self, name) is not None:
                checked[name] = whole_number(name, getattr(self, name), low, high)
        for name in SWITCHES:
            if getattr(self, name) is not None:
                checked[name] = flag(name, getattr(self, name))
        if self.values is not None:
            checked["values"] = _FrozenValues(_checked_values(self.values))
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        title = self.name if self.players is None else f"{self.name}, {self.players} players"
        return f"Rules({title!r})"

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, Rules) else NotImplemented

    @property
    def name(self) -> str:
        """The preset's name, followed by the settings that are changed from it."""
        changed = [name for name in self.differences(Rules(self.preset)) if name != "players"]
        with suppress(InputError):  # These rules may make no game.
            if self.players is not None:
                base = Rules(self.preset, ranks=self.ranks).for_players(self.players)
                changed = self.for_players(self.players).differences(base)
                changed += ["ranks"] * (self.ranks != _preset_ranks(self.preset))
        return f"{self.preset} with house rules ({', '.join(changed)})" if changed else self.preset

    def for_players(self, players: int) -> "CompleteRules":
        """These rules with every setting filled in, or an error if they make no game."""
        players = whole_number("players", players, 2, MAX_PLAYERS)
        if self.players not in (None, players):
            raise InputError(
                f"These rules are for {self.players} players, not {players}. "
                f"Set players to {self.players}."
            )
        return _completed(self, players)

    def differences(self, other: "Rules") -> list[str]:
        """The names of the settings in which two sets of rules differ, whatever their presets."""
        return [n for n in ("players", *_SETTINGS) if getattr(self, n) != getattr(other, n)]

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON or TOML; `from_dict` reads it."""
        settings = {k: v for k, v in dataclasses.asdict(self).items() if v is not None}
        if self.values is not None:
            settings["values"] = dict(self.values)
        if self.ranks == RANKS == _preset_ranks(self.preset):
            del settings["ranks"]
        return {"version": RULES_VERSION, **settings}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> "Rules":
        if not isinstance(settings, Mapping):
            raise InputError(f"Rules must be a table of settings, not {brief(settings)}.")
        settings = dict(settings)
        check_version("rules'", settings.pop("version", RULES_VERSION), RULES_VERSION)
        known = ("preset", "players", *_SETTINGS)
        for key in settings:
            if key not in known:
                raise unknown("rule", key, known)
        return cls(**settings)


class CompleteRules(Rules):
    """What `for_players` returns, and all that is used inside: no setting is None."""

    players: int
    values: Mapping[str, int]
    hand_size: int
    table_size: int
    must_capture: bool
    bottom_card: bool
    red_five_bonus: int
    dealer_leads: bool
    loser_leads: bool
    redeal: bool
    ranks: str

    @classmethod
    def stored(cls, settings: Mapping[str, Any]) -> "CompleteRules":
        """Read the rules that a stored file holds. They must name the number of players."""
        rules = Rules.from_dict(settings)
        if rules.players is None:
            raise InputError('Its rules lack "players".')
        return rules.for_players(rules.players)

    @property
    def total(self) -> int:
        """The points in the deck."""
        return sum(self.values.values())

    @property
    def par(self) -> float:
        return self.total / self.players

    @property
    def stock_size(self) -> int:
        """The stock as dealt, which is also the number of turns."""
        return self.players * self.hand_size

    @property
    def deck(self) -> tuple[Card, ...]:
        return _cards_of_ranks(self.ranks)

    @property
    def is_short(self) -> bool:
        return self.ranks != RANKS

    def margin(self, points: Any, deals: Any = 1) -> Any:
        """points - deals * par, for numbers or arrays."""
        return points - self.total * deals / self.players


_SETTINGS = tuple(f.name for f in dataclasses.fields(Rules) if f.name not in ("preset", "players"))

RulesLike = str | os.PathLike[str] | Rules


def resolve_rules(rules: RulesLike, players: int) -> CompleteRules:
    """Complete rules from a preset's name, a `Rules` object or a TOML file."""
    if isinstance(rules, Rules):
        return rules.for_players(players)
    if not isinstance(rules, str | os.PathLike):
        raise InputError(f"rules must be a preset, a Rules or a TOML file, not {brief(rules)}.")
    name = str(rules).strip().lower().replace("_", "-")
    if name in PRESETS:
        return Rules(name).for_players(players)
    if not name.endswith(".toml") and not os.path.isfile(rules):
        raise unknown("rules", str(rules), [*PRESETS, "a .toml file"])
    settings = read_toml(rules)
    if not settings:
        raise InputError(
            f'{rules} sets no rules. For the standard game, write preset = "standard".'
        )
    with naming(rules):
        return Rules.from_dict(settings).for_players(players)


def _checked_values(values: Mapping[str, int]) -> dict[str, int]:
    if not isinstance(values, Mapping):
        raise InputError(f"values must give points by card, such as AS = 30, not {brief(values)}.")
    checked: dict[str, int] = {}
    for spelling, points in values.items():
        if spelling in _RANGES or spelling in (*SWITCHES, "ranks"):
            raise InputError(f"{spelling} is among the values. Move its line above [values].")
        name = Card(spelling).name
        if name in checked:
            raise InputError(f"values has {name} twice. Keep one.")
        checked[name] = whole_number(f"The value of {name}", points, 0, MAX_VALUE)
    return checked


@lru_cache(maxsize=256)
def _completed(rules: Rules, players: int) -> CompleteRules:
    by_players = PRESETS[rules.preset]
    if players not in by_players:
        allowed = " or ".join(map(str, by_players))
        raise InputError(
            f"{rules.preset} is played by {allowed} players, not {players}. "
            f"Set players to {allowed}."
        )
    preset = by_players[players]
    own = {name: getattr(rules, name) for name in _SETTINGS if getattr(rules, name) is not None}
    settings = preset | own
    values = preset["values"] | own.get("values", {})
    deck = _cards_of_ranks(settings["ranks"])
    for name, points in own.get("values", {}).items():
        if points and Card(name) not in deck:
            raise InputError(
                f"{name} has a value but is not in the deck. Drop it, or add its rank."
            )
    settings["values"] = {card.name: values[card.name] * (card in deck) for card in DECK}
    if not any(settings["values"].values()):
        raise InputError("No card is worth anything. Give at least one card a value.")
    settings |= _fitting_sizes(
        len(deck), players, rules.hand_size, rules.table_size, preset["table_size"]
    )
    _require_clearing(settings["ranks"], settings["table_size"], settings["redeal"])
    return CompleteRules(rules.preset, players=players, **settings)


def _checked_ranks(ranks: Any) -> str:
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


def _cards_of_ranks(ranks: str) -> tuple[Card, ...]:
    return tuple(card for card in DECK if RANKS[card.rank] in ranks)


def _fitting_sizes(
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


def _require_clearing(ranks: str, table_size: int, redeal: bool) -> None:
    if table_size > SAFE_TABLE_SIZE and not redeal:
        raise InputError(
            f"An opening table of {table_size} cards may never clear "
            "(with A A A 9 9 on it, an ace and a nine stay to the end). Set redeal = true."
        )
    deck = _cards_of_ranks(ranks)
    tables = comb(len(deck), table_size)
    if redeal and tables_kept((), deck, table_size) < _LEAST_SHARE_KEPT * tables:
        raise InputError(
            f"Hardly any opening table of {table_size} from these {len(deck)} cards can clear, so "
            "redeal would never end. Lower table_size, or add ranks."
        )


def tables_kept(table: Sequence[Card], offered: Sequence[Card], more: int) -> int:
    """The number of ways to add `more` of `offered` to `table` that `redeal` would accept."""
    ways = np.ones(1, np.int64)  # ways[n]: the ways to add n cards from the groups so far.
    for group in {frozenset((rank, partner(rank))) for rank in range(len(RANKS))}:
        room = most_of_a_group(min(group)) - sum(card.rank in group for card in table)
        free = sum(card.rank in group for card in offered)
        ways = np.convolve(ways, [comb(free, n) if n <= room else 0 for n in range(more + 1)])
    return int(ways[more])
