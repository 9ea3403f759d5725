"""What the page is told. It is made from the person's view, so it can hold no hidden card."""

from collections.abc import Iterable
from typing import Any

from chinese_ten_env import Card, View
from chinese_ten_env.core import facts

from ...analysis.advice.estimates import Advice
from ...analysis.advice.wording import verdict
from . import scores
from .session import Session


def page_state(session: Session) -> dict[str, Any]:
    """The deal as its opening and its moves, so that the page can show them one by one."""
    view, rules = session.view, session.rules
    bottom = () if view.bottom is None else (view.bottom,)
    pending = () if view.pending is None else (view.pending,)
    seen = sum(view.piles, view.hand + view.table + pending + bottom)
    played = [move.card for move in view.history if move.seat == 0 and not move.flipped]
    standings = scores.standings(session.scores, rules)
    outcomes = [scores.outcome(view.points[0], rules)] if session.deal_over else []
    if session.over and session.deals > 1:
        outcomes.append(scores.outcome(standings[0].points, rules, session.deals))
    return {
        "names": session.names,
        "rules": rules.name,
        "par": rules.par,
        "deal": session.deal_number,
        "deals": session.deals,
        "values": {card.name: view.value(card) for card in seen},
        "opening": {
            "hand": _names(sorted([*view.hand, *played])),
            "table": _names(facts.opening_table(view)),
            "piles": [_names(pile) for pile in facts.opening_piles(view)],
        },
        "moves": [
            {
                "seat": move.seat,
                "card": move.card.name,
                "flipped": move.flipped,
                "taken": _names(move.taken),
                "bonus": facts.bonus((move.card, *move.taken), rules),
            }
            for move in view.history
        ],
        "pending": bool(pending),
        "bottom": bottom[0].name if bottom else None,
        "legal": _names(view.legal),
        "captures": {card.name: _names(view.matches(card)) for card in view.hand},
        "dealOver": session.deal_over,
        "over": session.over,
        "outcomes": outcomes,
        "scores": list(session.scores),
        "standings": [standing._asdict() for standing in standings],
    }


def page_hint(view: View, advice: Advice) -> dict[str, Any]:
    return {
        "text": verdict(view, advice),
        "best": advice.cards[0].card.name,
        "margins": {row.card.name: row.margin.mean for row in advice.cards},
    }


def _names(cards: Iterable[Card]) -> list[str]:
    return [card.name for card in cards]
