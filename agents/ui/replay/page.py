"""A game as one HTML page that needs nothing else."""

import re
from collections.abc import Iterable
from typing import Any

from chinese_ten_env import Card
from chinese_ten_env.core.cards import DECK

from .. import table
from .frames import Frame, Slideshow

_MODULE_SYNTAX = re.compile(r"^import .*\n|^export ", re.MULTILINE)


def page_of(replay: Slideshow) -> str:
    def joined(shared: str, own: str) -> str:
        texts = [table.asset(table.__name__, name) for name in shared.split()]
        return "\n".join([*texts, table.asset(__package__, own)])

    first = replay.frames[0].scene
    # The table has seat 0 nearest, so seats are counted from the viewer.
    order = [((first.viewer or 0) + place) % len(first.seats) for place in range(len(first.seats))]
    game = {
        "names": [first.seats[seat].name for seat in order],
        "par": first.par,
        "values": {card.name: first.values[card] for card in DECK},
        "handSize": max(seat.hand_size for seat in first.seats),
        "frames": [_frame_json(frame, order) for frame in replay.frames],
    }
    return table.rendered(
        __package__,
        "page.html",
        replay=replay,
        game=game,
        style=joined("frame.css felt.css cards.css", "page.css"),
        script=_MODULE_SYNTAX.sub("", joined("cards.js board.js scores.js", "page.js")),
    )


def _frame_json(frame: Frame, order: list[int]) -> dict[str, Any]:
    scene, opinion = frame.scene, frame.opinion
    seats = [scene.seats[seat] for seat in order]
    mover = None if scene.mover is None else order.index(scene.mover)
    holder = mover if mover is not None and seats[mover].hand is not None else 0
    return {
        "title": scene.title.removeprefix("Chinese Ten, "),
        "move": frame.move,
        "caption": frame.caption,
        "chosen": None if frame.chosen is None else frame.chosen.name,
        "cost": frame.cost,
        "verdict": opinion.verdict if opinion else "",
        "best": opinion and opinion.best.name,
        "labels": {card.name: text for card, text in opinion.labels.items()} if opinion else {},
        "result": frame.result,
        "mover": mover,
        "holder": holder,
        "stockOrder": None if scene.stock is None else _names(scene.stock),
        "bottom": None if scene.bottom is None else scene.bottom.name,
        "scene": {
            "hand": _names(seats[holder].hand or ()),
            "held": [None if seat.hand is None else _names(seat.hand) for seat in seats],
            "handSizes": [seat.hand_size for seat in seats],
            "table": _names(scene.table),
            "piles": [_names(reversed(seat.pile)) for seat in seats],
            "dealersFour": _names(frame.dealers_four),
            "points": [seat.points for seat in seats],
            "stock": scene.stock_size,
            "spot": None if scene.pending is None else scene.pending.name,
            "targets": _names(scene.picks),
        },
    }


def _names(cards: Iterable[Card]) -> list[str]:
    return [card.name for card in cards]
