"""What the page is told. It is made from the person's view, so it can hold no hidden card."""

from collections.abc import Iterable
from typing import Any

from chinese_ten_env import Card, View
from chinese_ten_env.core.setups import bonus
from chinese_ten_env.core.view import opening_piles, opening_table
from chinese_ten_env.rendering.words import face

from ...analysis.advice.estimates import Advice
from ...analysis.advice.wording import cost_label, effect, reason
from ..replay.frames import Slideshow
from .rules_text import rules_text
from .session import Session


def page_state(session: Session) -> dict[str, Any]:
    """The deal as its opening and its moves, so that the page can show them one by one."""
    view, rules = session.view, session.rules
    bottom = () if view.bottom is None else (view.bottom,)
    pending = () if view.pending is None else (view.pending,)
    seen = sum(view.piles, view.hand + view.table + pending + bottom)
    played = [move.card for move in view.history if move.seat == 0 and not move.flipped]
    results = session.results
    return {
        "names": session.names,
        "rules": rules.name,
        "par": rules.par,
        "deal": session.deal_number,
        "deals": session.deals,
        "values": {card.name: view.value(card) for card in seen},
        "opening": {
            "hand": _names(sorted([*view.hand, *played])),
            "table": _names(opening_table(view)),
            "piles": [_names(pile) for pile in opening_piles(view)],
        },
        "moves": [
            {
                "seat": move.seat,
                "card": move.card.name,
                "flipped": move.flipped,
                "taken": _names(move.taken),
                "bonus": bonus((move.card, *move.taken), rules),
            }
            for move in view.history
        ],
        "pending": bool(pending),
        "bottom": bottom[0].name if bottom else None,
        "legal": _names(view.legal),
        "captures": {card.name: _names(view.matches(card)) for card in view.hand},
        "effects": {card.name: effect(view, card) for card in view.hand},
        "dealOver": session.deal_over,
        "over": session.over,
        "result": {"outcomes": results.outcomes(), **results.deal_table()}
        if session.deal_over
        else None,
        "match": results.match_table() if session.deals > 1 else None,
        "howToPlay": rules_text(rules, session.deals, session.setup.win_by),
        "warning": session.keeper.problem,
    }


def page_hint(view: View, advice: Advice) -> dict[str, Any]:
    return {
        "text": reason(view, advice),
        "best": advice.cards[0].card.name,
        "labels": {row.card.name: cost_label(row, row is advice.cards[0]) for row in advice.cards},
    }


def page_review(replay: Slideshow) -> dict[str, Any]:
    moves = [
        {
            "move": frame.move,
            "title": frame.costly_title,
            "text": f"You chose {face(frame.chosen)}. {frame.opinion.verdict}",
        }
        for frame in replay.costliest
        if frame.opinion and frame.chosen is not None
    ]
    return {"headline": replay.headline, "moves": moves}


def _names(cards: Iterable[Card]) -> list[str]:
    return [card.name for card in cards]
