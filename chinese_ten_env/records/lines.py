"""The record format: one game as one line of JSON. docs/records.md describes it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from ..core.cards import DECK, DECK_SIZE, Card, card_names, parse_cards
from ..core.errors import InputError, check_version, whole_number
from ..core.rules import CompleteRules, Rules
from ..engine.calls import recover_actions
from ..engine.layout import MAX_DEALS
from ..engine.state import NOBODY
from ..sim.array import GameArray
from .record import Record, Result, agent_names, result_of

RECORD_VERSION = 1
# The longest match takes a third of this.
MAX_LINE_BYTES = 1 << 20

_BY_NAME = {card.name: card for card in DECK}
# Each card's name and a space.
_SPELLING = np.frombuffer(f"{card_names(range(DECK_SIZE))} ".encode(), "S3")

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


def _rules_json(rules: CompleteRules) -> dict[str, Any]:
    """Complete rules in short: the preset, the players, and what differs from the preset."""
    preset = Rules(rules.preset).for_players(rules.players)
    changed = {name: getattr(rules, name) for name in rules.differences(preset)}
    if "values" in changed:
        changed["values"] = {c: n for c, n in rules.values.items() if n != preset.values[c]}
    return Rules(rules.preset, players=rules.players, **changed).to_dict()


def encode(record: Record) -> bytes:
    """The record's line, with its line end."""
    result = record.result
    line = RecordJson(
        rules=_rules_json(record.rules),
        auto_capture=record.auto_capture,
        match_length=record.match_length,
        agents=agent_names(record.agents, record.players),
        deals=[_deal_json(deal) for deal in record.deals],
        actions=card_names(record.actions),
        result=result and ResultJson(list(result.points), list(result.margins), result.forfeit),
    )
    return msgspec.json.encode(line) + b"\n"


def _deal_json(deal: Mapping[str, Any]) -> DealJson:
    hands: list[Cards] = [card_names(_cards(hand)) for hand in deal["hands"]]
    return DealJson(hands, card_names(_cards(deal["table"])), card_names(_cards(deal["stock"])))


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


def record_lines(array: GameArray, agents: Iterable[Sequence[str]]) -> bytes:
    """The lines of finished one-deal games, for `RecordWriter.write_lines`.

    `agents` has the names by seat for each game. No log of actions is needed: a deal's last
    state holds its whole history.
    """
    games, setup, players = array.games, array.setups[0], array.players
    if setup["deals"] != 1 or (games["mover"] != NOBODY).any():
        raise InputError("Only finished games of one deal can be recorded in a batch.")
    actions, counts = np.zeros((len(games), DECK_SIZE), np.int8), np.zeros(len(games), np.int64)
    recover_actions(games, games.copy(), array.setups, actions, counts)
    decks, chosen = (_SPELLING[cards].tobytes().decode() for cards in (games["deck"], actions))

    rules, auto_capture = _rules_json(array.rules), bool(setup["auto_capture"])
    points, margins = array.points.tolist(), array.margins.tolist()
    forfeited = (games["forfeiter"] != NOBODY).tolist()
    hand_size, stock_size = array.rules.hand_size, array.rules.stock_size
    lines = []
    for row, (names, count) in enumerate(zip(agents, counts.tolist(), strict=True)):
        hands = range(stock_size, 2 * stock_size, hand_size)
        deal = DealJson(
            hands=[_part(decks, row, start, start + hand_size) for start in hands],
            table=_part(decks, row, 2 * stock_size, 2 * stock_size + array.rules.table_size),
            stock=_part(decks, row, 0, stock_size),
        )
        result = ResultJson(points[row], margins[row])
        if forfeited[row] and (priced := result_of(array.game(row))):
            result = ResultJson(points[row], list(priced.margins), priced.forfeit)
        line = RecordJson(
            rules=rules,
            auto_capture=auto_capture,
            agents=agent_names(names, players),
            deals=[deal],
            actions=_part(chosen, row, 0, count),
            result=result,
        )
        lines.append(line)
    return msgspec.json.Encoder().encode_lines(lines)


def _part(spelled: str, row: int, start: int, stop: int) -> str:
    """The names of cards[row, start:stop], from the spelling of all cards in one text."""
    return spelled[3 * (row * DECK_SIZE + start) : 3 * (row * DECK_SIZE + stop)].rstrip()
