"""The standard game, the regional ones and the short decks, as settings of `Rules`."""

from typing import Any

from .cards import DECK, RANKS, Card


def _pips(card: Card) -> int:
    return min(card.rank + 1, 10)


_RED_VALUES = {card.name: _pips(card) if card.is_red else 0 for card in DECK}
_RED_VALUES |= {"9D": 10, "9H": 10, "AD": 20, "AH": 20}
_FROG_VALUES = {card.name: 0 if card.is_red else _pips(card) for card in DECK}
_FROG_VALUES |= {"AS": 50, "AC": 0}

_BLACK_ACES = {2: {}, 3: {"AS": 30}, 4: {"AS": 30, "AC": 40}}


def _standard(players: int) -> dict[str, Any]:
    return {
        "values": _RED_VALUES | _BLACK_ACES[players],
        "ranks": RANKS,
        "table_size": 4,
        "must_capture": False,
        "bottom_card": False,
        "red_five_bonus": 0,
        "dealer_leads": False,
        "loser_leads": False,
        "redeal": False,
    }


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


def preset_ranks(preset: str) -> str:
    return str(next(iter(PRESETS[preset].values()))["ranks"])
