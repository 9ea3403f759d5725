"""`advise`: what each legal card of a position is worth, as plain data."""

from collections.abc import Mapping
from typing import Any

from chinese_ten_env.core.errors import InputError, one_of, unknown, whole_number
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.view import View

from ...players.aims import AIMS
from ...players.factory import default_agent, make_agent
from ...players.posterior import Beliefs
from ...players.specs import AgentLike, AgentSpec, first_weights, game_of, parse_spec
from .estimates import CardAdvice, value_cards
from .position import Position, recorded_position, typed_position
from .typed import read_typed
from .wording import effect, position_lines, reason

ADVICE_VERSION = 1
_CARD_KEYS = ("hand", "table", "piles", "gone", "pending", "bottom", "opening", "history")
_TYPED_KEYS = (*_CARD_KEYS, "players", "rules", "seat", "match", "earlier")
_RECORD_KEYS = ("record", "game", "move")


def advise(
    position: View | Mapping[str, Any] | Array,
    agent: AgentLike | None = None,
    *,
    samples: int | None = None,
    seed: int = 0,
    aim: str = "points",
) -> dict[str, Any]:
    """The expected margin of each legal card, best first, with `agent` playing on.

    `position` is a `View` or an observation of the player to move, or the command's options:
    {"hand": "AH 7D ...", "table": "9C 3H ..."} or {"record": "games.jsonl", "move": 5}. With an
    `aim` of "par", "highest", "deals" or "match", the best card is the one likeliest to win.
    """
    aim, seed = one_of("aim", aim, AIMS), whole_number("seed", seed, 0)
    spec = None if agent is None else parse_spec(agent)
    known = read_position(position, spec)
    view, rules, spec = known.view, known.rules, spec or parse_spec(default_agent(known.rules))
    piles_needed = {"points": 0, "par": 1}.get(aim, rules.players - 1)
    if known.piles_known < piles_needed:
        whose = "your pile" if piles_needed == 1 else "each player's pile, yours first,"
        raise InputError(f"The aim {aim} needs the points so far. Give {whose} with --pile.")
    advice = value_cards(known, make_agent(spec, rules.players, rules, seed), samples, seed, aim)
    return {
        "version": ADVICE_VERSION,
        "best": advice.cards[0].card.name,
        "reason": reason(view, advice),
        "cards": [_card_entry(view, row) for row in advice.cards],
        "position": position_lines(known),
        "chosen": None if known.chosen is None else known.chosen.name,
        "agent": spec.name,
        "samples": advice.samples,
        "cut_short": advice.cut_short,
        "seed": seed,
        "aim": aim,
        "inferred": bool(view.history),
        "holdings": Beliefs(advice.posterior).likeliest(),
        "points_known": known.piles_known > 0,
        "notes": list(known.notes),
    }


def read_position(position: Any, agent: AgentSpec | None = None) -> Position:
    """For typed cards, the `agent`'s weights may settle the players and the rules."""
    if not isinstance(position, Mapping) or "observation" in position:
        view = position if isinstance(position, View) else View(position)
        if not view.legal:
            raise InputError("This player has no card to choose. Give the mover's view.")
        return Position(view, view.rules)
    for key in position.keys() - {*_TYPED_KEYS, *_RECORD_KEYS}:
        raise unknown("key", str(key), [*_TYPED_KEYS, *_RECORD_KEYS])
    given = {key: value for key, value in position.items() if value is not None}
    if "record" in given:
        if typed := [f"--{key.replace('piles', 'pile')}" for key in _TYPED_KEYS if key in given]:
            raise InputError(f"A record holds the whole position. Drop {', '.join(typed)}.")
        return recorded_position(given["record"], given.get("game", 1), given.get("move"))
    if "game" in given or "move" in given:
        raise InputError("--game and --move choose a point in a record. Give --record FILE.")
    if "hand" not in given and "pending" not in given:
        raise InputError("Give a position with --hand and --table, or a record with --record.")
    players, rules = given.get("players"), given.get("rules", "standard")
    if agent and first_weights([agent]):
        players, rules = game_of([agent], players, given.get("rules"))
    return typed_position(read_typed(given), players, rules, given.get("seat"))


def _card_entry(view: View, row: CardAdvice) -> dict[str, Any]:
    entry: dict[str, Any] = {"card": row.card.name}
    entry |= {"margin": row.margin.mean, "ci95": row.margin.interval}
    for name, estimate in ("gap", row.gap), ("win", row.win), ("win_gap", row.win_gap):
        if estimate:
            entry |= {name: estimate.mean, f"{name}_ci95": estimate.interval}
    return entry | {"effect": effect(view, row.card) if view.pending is None else None}
