"""`Record`: one game as it was played. Replaying it, and its line of JSON (docs/records.md)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..core.cards import DECK, Card, card_names, parse_cards
from ..core.errors import InputError, check_version, naming, whole_number
from ..core.rules import CompleteRules, Rules
from ..core.setups import MAX_MATCH, checked_win_by, deal_deck, deck_of, make_setup
from ..engine import calls
from ..engine.state import NOBODY
from ..sim.game import Game

RECORD_VERSION = 2

_BY_NAME = {card.name: card for card in DECK}


class Result(NamedTuple):
    """How an episode ended, by seat and over all its deals."""

    points: tuple[int, ...]
    margins: tuple[float, ...]
    """What `reward="points"` paid in all: points less par, unless someone forfeited."""
    forfeit: int | None = None
    """The seat that ended the episode with an illegal card."""


@dataclass(frozen=True)
class Record:
    """A deal or a match, with every card and every decision."""

    rules: CompleteRules
    deals: tuple[Mapping[str, Any], ...] = field(repr=False, hash=False)
    """Each deal that was begun, as `reset` takes it, with lists of card names."""
    agents: tuple[str, ...]
    actions: tuple[Card, ...] = field(repr=False)
    result: Result | None
    """None if the game was left unfinished."""
    auto_capture: bool = False
    match_length: int = 1
    """The deals that the episode was to have."""
    win_by: str = "points"
    """What wins a match: the most "points", or the most "deals" above par."""

    @property
    def players(self) -> int:
        return self.rules.players

    @property
    def winners(self) -> tuple[int, ...]:
        """The seats above par in a single deal, or first in a match. Empty if unfinished."""
        if self.result is None:
            return ()
        if self.match_length == 1:
            return tuple(seat for seat, margin in enumerate(self.result.margins) if margin > 0)
        scores = final_scores(self, self.result)
        return tuple(seat for seat, score in enumerate(scores) if score == max(scores))

    def game_at(self, decision: int) -> Game:
        """The game after `decision` actions: 0 is the first deal, `len(actions)` the end."""
        decision = whole_number("decision", decision, 0, len(self.actions))
        game, _ = next(islice(replay(self), decision, None))
        return game

    def positions(self) -> Iterator[tuple[Game, Card]]:
        """Each decision in turn: a copy of the game before it, and the card chosen."""
        for card, (game, _) in zip(self.actions, replay(self), strict=False):
            yield game.clone(), card


def recorded_win_by(win_by: str, match_length: int) -> str:
    """A single deal is no match, so it always gets the default."""
    win_by = checked_win_by(win_by)
    return win_by if match_length > 1 else "points"


def final_scores(record: Record, result: Result) -> Sequence[float]:
    """What ranks the seats: their margins, or the deals that they won."""
    if record.win_by == "points":
        return result.margins
    view = record.game_at(len(record.actions)).view(0)
    # A forfeit gives its deal, and every later one, to the other seats.
    left = record.match_length - view.deals_done
    return [won + left * (seat != result.forfeit) for seat, won in enumerate(view.deals_won)]


def stops_between_deals(record: Record) -> bool:
    """Whether it is an unfinished match that does not show the deal to come."""
    has_more = record.result is None and len(record.deals) < record.match_length
    return has_more and record.game_at(len(record.actions)).done


def replay(record: Record, reward: str = "points") -> Iterator[tuple[Game, NDArray[np.float64]]]:
    """The game before each action and at the end, with the rewards of the move that led there.

    It is the same `Game` each time, changed in place.
    """
    options: dict[str, Any] = {"deals": record.match_length, "auto_capture": record.auto_capture}
    game = Game(record.players, record.rules, reward=reward, seed=0, **options)
    rewards, deals_done, begun = np.zeros(record.players), game._games["deals_done"], 0
    for number, card in enumerate((*record.actions, None), 1):
        if deals_done[0] == begun and not game.done:
            begun += 1
            if begun > len(record.deals):
                raise InputError(f"Deal {begun} is missing.")
            with naming(f"Deal {begun}"):
                deal_deck(game._games, game._setups, deck_of(record.deals[begun - 1], game._setups))
        if card is None:
            break
        yield game, rewards
        is_last = (number, begun) == (len(record.actions), len(record.deals))
        try:
            rewards = game.apply(card, stop_at_deal_end=is_last and record.result is None)
        except InputError as error:
            reason = "The game is already over." if game.done else error
            raise InputError(f"Action {number}: {reason}") from None
    if begun != len(record.deals):
        raise InputError(f"It has {len(record.deals)} deals, but plays {begun}.")
    if record.result and record.result.forfeit is not None and not game.done:
        rewards = rewards + game._forfeit()
    yield game, rewards


def result_of(game: Game) -> Result | None:
    """The result of a game, or None if it is not over."""
    if not game.done:
        return None
    state = game._games[0]
    if state["forfeiter"] == NOBODY:
        return Result(game.points, game.result())
    # Forfeit again in a copy, to get the penalty that the reward "points" gives.
    games, penalty = game.clone()._games, np.zeros(game.players)
    games["mover"], games["paid"] = state["forfeiter"], 0
    calls.forfeit_one(games, make_setup(game.rules, int(game._setups["deals"][0])), penalty)
    earlier = game.rules.margin(state["earlier_points"][: game.players], int(state["deals_done"]))
    return Result(game.points, tuple((earlier + penalty).tolist()), int(state["forfeiter"]))


def _check(record: Record) -> None:
    """Replay `record`, and refuse it unless every move is legal and the result is its own."""
    if len(record.agents) != record.players:
        raise InputError(f"It names {len(record.agents)} agents for {record.players} players.")
    *_, (game, _) = replay(record)
    stated, found = record.result, result_of(game)
    if stated is None and len(record.deals) < record.match_length:
        return  # It may stop between two deals, where the game looks done.
    if found is None and stated is not None:
        raise InputError(f"It has a result, but is not over after {len(record.actions)} actions.")
    if found is not None and (stated is None or not _same_result(stated, found)):
        forfeit = "no forfeit" if found.forfeit is None else f"a forfeit by seat {found.forfeit}"
        raise InputError(
            f"Its result is wrong: the actions give points {list(found.points)}, "
            f"margins {[round(margin, 3) for margin in found.margins]} and {forfeit}."
        )


def _same_result(stated: Result, found: Result) -> bool:
    return (
        (stated.points, stated.forfeit) == (found.points, found.forfeit)
        and len(stated.margins) == len(found.margins)
        and all(abs(a - b) < 0.01 for a, b in zip(stated.margins, found.margins, strict=True))
    )


_Cards = str | list[str | int]


class _DealJson(msgspec.Struct):
    hands: list[_Cards]
    table: _Cards
    stock: _Cards


class _ResultJson(msgspec.Struct):
    points: tuple[int, ...]
    margins: tuple[float, ...]
    forfeit: int | None = None


class _RecordJson(msgspec.Struct, kw_only=True):
    version: int
    rules: dict[str, Any]
    auto_capture: bool = False
    match_length: int = 1
    win_by: Any = msgspec.UNSET
    agents: tuple[str, ...]
    deals: list[_DealJson]
    actions: _Cards
    result: _ResultJson | None


def encode(record: Record) -> bytes:
    """The record's line, with its line end."""
    text = " ".join
    # Earlier releases must refuse what they would misread. All else stays version 1, byte for
    # byte, so that they still read it, and a writer knows the games that a file already has.
    is_new = record.win_by != "points" or stops_between_deals(record)
    line = _RecordJson(
        version=RECORD_VERSION if is_new else 1,
        rules=_rules_json(record.rules),
        auto_capture=record.auto_capture,
        match_length=record.match_length,
        win_by=record.win_by if is_new else msgspec.UNSET,
        agents=record.agents,
        deals=[
            _DealJson(list(map(text, deal["hands"])), text(deal["table"]), text(deal["stock"]))
            for deal in record.deals
        ],
        actions=card_names(record.actions),
        result=record.result and _ResultJson(*record.result),
    )
    return msgspec.json.encode(line) + b"\n"


@lru_cache(maxsize=32)
def _rules_json(rules: CompleteRules) -> dict[str, Any]:
    """Complete rules in short: the preset, the players, and what differs from the preset."""
    preset = Rules(rules.preset).for_players(rules.players)
    changed = {name: getattr(rules, name) for name in rules.differences(preset)}
    if "values" in changed:
        changed["values"] = {c: n for c, n in rules.values.items() if n != preset.values[c]}
    return Rules(rules.preset, players=rules.players, **changed).to_dict()


def _number(text: str) -> float:
    # Data frames write 55 back as 55.0.
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


_DECODER = msgspec.json.Decoder(float_hook=_number)


def decode(line: str) -> Record:
    """The record on a line, checked by replaying it."""
    try:
        data = _DECODER.decode(line)
        if not isinstance(data, dict) or "version" not in data:
            raise InputError("It is not a game record: it has no version.")
        check_version("record's", data["version"], RECORD_VERSION)
        game = msgspec.convert(data, _RecordJson)
    except msgspec.ValidationError as error:
        raise InputError(f"It is not a game record: {error}.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        fault = "cut off" if "truncated" in str(error) else f"not valid JSON ({error})"
        raise InputError(f"It is {fault}. A game is one whole line of JSON.") from None
    match_length = whole_number("match_length", game.match_length, 1, MAX_MATCH)
    # Version 1 left the key free for users' notes, and a data frame fills a missing one with null.
    is_given = game.win_by == "deals" or (game.version > 1 and game.win_by)
    record = Record(
        rules=_rules(msgspec.json.encode(game.rules)),
        deals=tuple(map(_deal, game.deals)),
        agents=game.agents,
        actions=_cards(game.actions),
        result=Result(*msgspec.structs.astuple(game.result)) if game.result else None,
        auto_capture=game.auto_capture,
        match_length=match_length,
        win_by=recorded_win_by(game.win_by if is_given else "points", match_length),
    )
    _check(record)
    return record


@lru_cache(maxsize=32)
def _rules(settings: bytes) -> CompleteRules:
    return CompleteRules.stored(msgspec.json.decode(settings))


def _deal(deal: _DealJson) -> dict[str, Any]:
    table, stock, *hands = (
        [card.name for card in _cards(cards)] for cards in (deal.table, deal.stock, *deal.hands)
    )
    return {"hands": hands, "table": table, "stock": stock}


def _cards(cards: str | Sequence[Any]) -> tuple[Card, ...]:
    try:  # Our own spelling, which nearly every line has, needs no parsing.
        return tuple(_BY_NAME[name] for name in (cards.split() if type(cards) is str else cards))
    except KeyError:
        return parse_cards(cards)
