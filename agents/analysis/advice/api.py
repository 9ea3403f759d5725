"""`advise`: advice as plain data."""

from collections.abc import Iterable, Mapping
from typing import Any

from chinese_ten_env.core.cards import Card, card_names
from chinese_ten_env.core.errors import InputError, one_of, unknown, whole_number
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import RulesLike
from chinese_ten_env.core.view import View

from ...players.aims import AIMS
from ...players.factory import default_agent, make_agent
from ...players.specs import AgentLike, first_weights, game_of, name_of
from .estimates import Advice, inferred, value_cards
from .history import read_past
from .position import Position, typed_position
from .quick import reader_for
from .standing import read_standing
from .typed_cards import TypedCards, read_card, read_cards
from .wording import reason

ADVICE_VERSION = 1
_CARDS = ("hand", "table", "piles", "gone", "pending", "bottom", "opening", "history")
_TYPED = (*_CARDS, "players", "rules", "seat", "match", "earlier")


def advise(
    position: View | Mapping[str, Any] | Array,
    agent: AgentLike | None = None,
    *,
    samples: int | None = None,
    seed: int = 0,
    aim: str = "points",
) -> dict[str, Any]:
    """The expected margin of each legal card, best first, with `agent` playing on in every seat.

    `position` is a `View` or an observation of the player to move, or the cards as the command
    takes them: {"hand": "AH 7D ...", "table": "9C 3H ..."}. With an `aim` of "par", "highest",
    "deals" or "match", the best card is the one likeliest to win.
    """
    known = _position(position, agent)
    spec = default_agent(known.rules) if agent is None else agent
    return advice_report(known, advice_on(known, spec, samples, seed, aim), name_of(spec), seed)


def advice_on(
    position: Position, agent: AgentLike, samples: int | None, seed: int, aim: str = "points"
) -> Advice:
    view, rules, aim = position.view, position.rules, one_of("aim", aim, AIMS)
    if aim != "points":
        position.require_scores(aim)
    player, seed = make_agent(agent, view.players, rules, seed), whole_number("seed", seed, 0)
    beliefs = inferred(view, reader_for(player, rules), seed) if view.history else None
    return value_cards(
        view, player, samples, seed, points_known=position.points_known, beliefs=beliefs, aim=aim
    )


def advice_report(position: Position, advice: Advice, agent: str, seed: int) -> dict[str, Any]:
    cards = [
        {
            "card": card.name,
            "margin": margin.mean,
            "ci95": list(margin.interval),
            "gap": gap.mean,
            "gap_ci95": list(gap.interval),
        }
        for card, margin, gap in advice.cards
    ]
    for entry, (chance, gap) in zip(cards, advice.wins.values(), strict=False):
        entry |= {"win": chance.mean, "win_ci95": list(chance.interval)}
        entry |= {"win_gap": gap.mean, "win_gap_ci95": list(gap.interval)}
    return {
        "version": ADVICE_VERSION,
        "best": cards[0]["card"],
        "reason": reason(position.view, advice),
        "cards": cards,
        "agent": agent,
        "samples": advice.samples,
        "seed": int(seed),
        "aim": advice.aim,
        "inferred": bool(position.view.history),
        "points_known": position.points_known,
        "notes": list(position.notes),
    }


def typed_game(agent: Any, players: Any, rules: Any) -> tuple[int | None, RulesLike]:
    """As `game_of`, but where no weights settle the players, the cards do."""
    if agent is not None and first_weights([agent]):
        return game_of([agent], players, rules)
    return players, "standard" if rules is None else rules


def _position(position: Any, agent: Any) -> Position:
    if isinstance(position, Mapping) and "observation" not in position:
        return _typed(position, agent)
    view = position if isinstance(position, View) else View(position)
    if not view.legal:
        raise InputError("This player has no card to choose. Give the view of the player to move.")
    return Position(view, view.rules)


def _typed(given: Mapping[str, Any], agent: Any) -> Position:
    for key in given.keys() - set(_TYPED):
        raise unknown("key", str(key), _TYPED)
    piles = given.get("piles") or ()
    cards = TypedCards(
        **{key: read_cards(key, _text(given.get(key))) for key in ("hand", "table", "gone")},
        piles=tuple(
            read_cards("piles", _text(p))
            for p in ([piles] if isinstance(piles, str | int) else piles)
        ),
        pending=read_card("pending", _text(given.get("pending"))),
        bottom=read_card("bottom", _text(given.get("bottom"))),
        past=read_past(*(_text_or_none(given.get(key)) for key in ("opening", "history"))),
        standing=read_standing(given.get("match"), given.get("earlier")),
    )
    game = typed_game(agent, given.get("players"), given.get("rules"))
    return typed_position(cards, *game, given.get("seat"))


def _text_or_none(cards: Any) -> str | None:
    if isinstance(cards, list | tuple):  # Turns may be written as text, with their picks.
        return " ".join(_text_or_none(part) or "" for part in cards)
    return None if cards is None else _text(cards)


def _text(cards: Any) -> str:
    """Text, a card or several cards, as text."""
    if cards is None or isinstance(cards, str):
        return cards or ""
    return card_names(map(Card, cards if isinstance(cards, Iterable) else [cards]))
