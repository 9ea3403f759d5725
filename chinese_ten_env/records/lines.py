"""The record format: one game as one line of JSON. docs/records.md describes it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from ..core.cards import DECK, Card, card_names, parse_cards
from ..core.errors import InputError, brief, whole_number
from ..core.rules import CompleteRules, Rules, check_version
from ..engine.layout import MAX_DEALS
from .record import Record, Result

RECORD_VERSION = 1
# The longest match takes a third of this.
MAX_LINE_BYTES = 1 << 20
MAX_NAME_LENGTH = 500

_BY_NAME = {card.name: card for card in DECK}

Cards = str | list[str | int]


class DealJson(msgspec.Struct):
    hands: list[Cards]
    table: Cards
    stock: Cards


class ResultJson(msgspec.Struct):
    points: list[int]
    margins: list[float]
    forfeit: int | None = None


class RecordJson(msgspec.Struct, kw_only=True):
    version: int = RECORD_VERSION
    rules: dict[str, Any]
    auto_capture: bool = False
    match_length: int = 1
    agents: list[str]
    deals: list[DealJson]
    actions: Cards
    result: ResultJson | None


def rules_json(rules: CompleteRules) -> dict[str, Any]:
    """Complete rules in short: the preset, the players, and what differs from the preset."""
    preset = Rules(rules.preset).for_players(rules.players)
    changed = {name: getattr(rules, name) for name in rules.differences(preset)}
    if "values" in changed:
        changed["values"] = dict(
            item for item in changed["values"].items() if item not in preset.values.items()
        )
    return Rules(rules.preset, players=rules.players, **changed).to_dict()


def agent_names(agents: Iterable[object], players: int) -> list[str]:
    """A name for each seat, as text that JSON can hold."""
    names = list(agents) if isinstance(agents, Iterable) and not isinstance(agents, str) else []
    if len(names) != players:
        raise InputError(f"Give a list of {players} names, one for each seat, not {brief(agents)}.")
    # A path that is not valid Unicode holds surrogates.
    return [str(name)[:MAX_NAME_LENGTH].encode(errors="replace").decode() for name in names]


def encode(record: Record) -> bytes:
    """The record's line, with its line end."""
    result = record.result
    line = RecordJson(
        rules=rules_json(record.rules),
        auto_capture=record.auto_capture,
        match_length=record.match_length,
        agents=agent_names(record.agents, record.players),
        deals=[_deal_json(deal) for deal in record.deals],
        actions=card_names(record.actions),
        result=result and ResultJson(list(result.points), list(result.margins), result.forfeit),
    )
    return msgspec.json.encode(line) + b"\n"


def _deal_json(deal: Mapping[str, Any]) -> DealJson:
    table, stock, *hands = (
        card_names(_cards(cards)) for cards in (deal["table"], deal["stock"], *deal["hands"])
    )
    return DealJson(list(hands), table, stock)


def _number(text: str) -> float:
    # Data frames write 55 back as 55.0.
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


_DECODER = msgspec.json.Decoder(float_hook=_number)


def decode(line: str) -> Record:
    """The record on a line, not yet checked by replay."""
    try:
        data = _DECODER.decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        fault = "cut off" if "truncated" in str(error) else "not valid JSON"
        raise InputError(f"It is {fault}. A game is one whole line of JSON.") from None
    if not isinstance(data, dict) or "version" not in data:
        raise InputError("It is not a game record: it has no version.")
    check_version("record's", data["version"], RECORD_VERSION)
    try:
        game = msgspec.convert(data, RecordJson)
    except msgspec.ValidationError as error:
        raise InputError(f"It is not a game record: {error}.") from None
    result = None
    if stated := game.result:
        result = Result(tuple(stated.points), tuple(stated.margins), stated.forfeit)
    return Record(
        rules=_rules(msgspec.json.encode(game.rules)),
        deals=tuple(_deal(deal) for deal in game.deals),
        agents=tuple(game.agents),
        actions=_cards(game.actions),
        result=result,
        auto_capture=game.auto_capture,
        match_length=whole_number("match_length", game.match_length, 1, MAX_DEALS),
    )


@lru_cache(maxsize=32)
def _rules(settings: bytes) -> CompleteRules:
    return CompleteRules.stored(msgspec.json.decode(settings))


def _deal(deal: DealJson) -> dict[str, Any]:
    table, stock, *hands = (
        [card.name for card in _cards(cards)] for cards in (deal.table, deal.stock, *deal.hands)
    )
    return {"hands": hands, "table": table, "stock": stock}


def _cards(cards: str | Sequence[Any]) -> tuple[Card, ...]:
    try:  # Our own spelling, which nearly every line has, needs no parsing.
        return tuple(_BY_NAME[name] for name in (cards.split() if type(cards) is str else cards))
    except KeyError:
        return parse_cards(cards)
