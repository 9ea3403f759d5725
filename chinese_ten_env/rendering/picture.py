"""A scene as a picture of a card table."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..core.cards import Card
from ..core.view import Move
from .canvas import (
    GOLD,
    GREEN,
    MARGIN,
    MUTED,
    SALMON,
    SHADE,
    WHITE,
    Box,
    Canvas,
    back,
    card_height,
    face,
)
from .scene import Scene, Seat
from .words import points_text

# Video codecs want multiples of 16.
WIDTH, HEIGHT = 1024, 768

_FELT = Box(10, 34, WIDTH - 20, HEIGHT - 68)
_GAP, _PADDING = 12, 14
_STOCK_WIDTH, _TURNS_WIDTH, _PILE_WIDTH, _SMALL_CARD = 170, 236, 262, 22
_WIDE_HEIGHT, _NARROW_HEIGHT = 172, 212


class Remarks(NamedTuple):
    """What a replay adds to a picture."""

    caption: str = ""
    chosen: Card | None = None
    labels: Mapping[Card, str] = {}
    legend: str = ""
    """What the labels are."""
    alarm: bool = False


class Painter(Canvas):
    """Lays a scene's cards out: singly, in a fan, or in rows."""

    def __init__(self, image: Image.Image, scene: Scene, remarks: Remarks) -> None:
        super().__init__(image)
        self.scene, self.remarks = scene, remarks

    def card(self, card: Card | None, x: float, y: float, width: int, dim: bool = False) -> None:
        """A card, or for None a card's back."""
        sprite = back(width) if card is None else face(card, width, self.scene.values[card], dim)
        self.paste(sprite, x - MARGIN, y - MARGIN)

    def ring(self, x: float, y: float, width: int, colour: tuple[int, ...] = GOLD) -> None:
        box = Box(round(x), round(y), width, card_height(width))
        self.plate(box.grown(3), width // 10 + 3, colour)

    def fan(self, cards: Sequence[Card | None], box: Box, width: int) -> None:
        """A centred row, overlapping if it must, with the chosen card and any labels marked."""
        step = min(width + 8, (box.width - width) / max(len(cards) - 1, 1))
        left = box.centre - (width + step * (len(cards) - 1)) / 2
        places = [(card, left + index * step) for index, card in enumerate(cards)]
        for card, x in places:
            chosen = card is not None and card == self.remarks.chosen
            y = box.y - 7 * chosen
            if chosen or card in self.scene.picks:
                self.ring(x, y, width)
            self.card(card, x, y, width)
        for card, x in places:
            if card is not None and card in self.remarks.labels:
                fill = GOLD if card == self.remarks.chosen else WHITE
                y = box.y + card_height(width) + 7
                self.tag(self.remarks.labels[card], x + min(step, width) / 2, y, fill)

    def small_cards(self, cards: Sequence[Card], box: Box, dim_worthless: bool = False) -> None:
        """Rows of small cards from the top left, shrunk until they fit."""
        for width in range(_SMALL_CARD, 9, -2):
            across, down = width + 2, card_height(width) + 2
            columns = int((box.width + 2) // across)
            if math.ceil(len(cards) / columns) * down <= box.height + 2:
                break
        for index, card in enumerate(cards):
            row, column = divmod(index, columns)
            dim = dim_worthless and not self.scene.values[card]
            self.card(card, box.x + column * across, box.y + row * down, width, dim)


def draw_scene(scene: Scene, remarks: Remarks | None = None, *, flat: bool = False) -> Image.Image:
    """The viewer, or else seat 0, sits at the bottom, and play goes clockwise.

    `flat` lights the felt evenly, for formats whose few colours would show bands.
    """
    remarks = remarks or Remarks()
    painter = Painter(_empty_table(flat).copy(), scene, remarks)
    area, players, own = _FELT.grown(-16), len(scene.seats), scene.viewer or 0
    _draw_wide_seat(painter, own, Box(area.x, area.bottom - _WIDE_HEIGHT, area.width, _WIDE_HEIGHT))
    draw_seat = _draw_wide_seat if players == 2 else _draw_narrow_seat
    height = _WIDE_HEIGHT if players == 2 else _NARROW_HEIGHT
    step = (area.width + _GAP) / (players - 1)
    for place in range(players - 1):
        box = Box(area.x + place * step, area.y, step - _GAP, height)
        draw_seat(painter, (own + place + 1) % players, box)

    top, room = area.y + height + _GAP, area.height - height - _WIDE_HEIGHT - 2 * _GAP
    stock = Box(area.x, top, _STOCK_WIDTH, room)
    turns = Box(area.right - _TURNS_WIDTH, top, _TURNS_WIDTH, room)
    middle = Box(stock.right + _GAP, top, turns.x - stock.right - 2 * _GAP, room)
    _draw_stock(painter, stock)
    _draw_turns(painter, turns)
    if scene.margins:
        _draw_result(painter, scene.margins, middle)
    else:
        _draw_table(painter, middle)

    view = "all cards" if scene.viewer is None else f"as {scene.seats[own].name} sees it"
    title = f"{scene.title}; {remarks.legend}" if remarks.legend else scene.title
    painter.text(title, area.x, 17, 14, limit=740)
    painter.text(view, area.right, 17, 14, (200, 180, 156), align=1, limit=220)
    caption, colour = remarks.caption or scene.status, SALMON if remarks.alarm else GOLD
    painter.text(caption, WIDTH / 2, HEIGHT - 17, 16, colour, align=0.5, limit=area.width)
    return painter.image


@cache
def _empty_table(flat: bool) -> Image.Image:
    canvas = Canvas(Image.new("RGB", (WIDTH, HEIGHT), (44, 30, 24)))
    canvas.plate(_FELT.grown(3), 27, (112, 78, 48))
    shape = Canvas(Image.new("RGB", (WIDTH, HEIGHT)))
    shape.plate(_FELT, 24, (255, 255, 255))
    y, x = np.ogrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    light = np.full((HEIGHT, WIDTH), 0.6) if flat else np.exp(-0.9 * (x**2 + y**2))
    felt = (10, 70, 50) + light[..., None] * (20, 58, 36)
    canvas.image.paste(Image.fromarray(felt.astype(np.uint8)), mask=shape.image.convert("L"))
    return canvas.image


def _draw_stock(painter: Painter, box: Box) -> None:
    scene, width = painter.scene, 72
    height = card_height(width)
    listed = 4 * (card_height(_SMALL_CARD) + 2) if scene.stock or scene.bottom is not None else 0
    x, y = box.centre - width / 2, box.y + (box.height - height - 28 - listed) / 2 + 4
    if not scene.stock_size:
        painter.plate(Box(x, y, width, height), 8, None, (*WHITE, 50))
    for layer in range(math.ceil(scene.stock_size / 7)):
        painter.card(None, x - 2 * layer, y - 2 * layer, width)
    label = f"stock {scene.stock_size}" + (", top first" if scene.stock else "")
    painter.text(label, box.centre, y + height + 13, 13, MUTED, align=0.5)
    y += height + 26
    if scene.stock:
        painter.small_cards(scene.stock, Box(box.x + 2, y, box.width - 4, listed))
    elif scene.bottom is not None:
        painter.card(scene.bottom, box.centre - 24, y + 10, 48)
        painter.text("bottom card", box.centre, y + 92, 13, MUTED, align=0.5)


def _draw_table(painter: Painter, box: Box) -> None:
    cards = painter.scene.table
    painter.plate(box, 14, None, (*WHITE, 28))
    box = box.grown(-10)
    for width in (84, 72, 62, 52, 44, 36):
        rows = math.ceil(len(cards) / ((box.width + 8) // (width + 8)))
        pitch = card_height(width) + 16
        if rows * pitch <= box.height:
            break
    top = box.y + (box.height - rows * pitch + 16) / 2
    for row in range(rows):
        columns = math.ceil(len(cards) / rows)
        in_row = cards[row * columns : (row + 1) * columns]
        painter.fan(in_row, box._replace(y=top + row * pitch), width)


def _draw_result(painter: Painter, margins: tuple[float, ...], box: Box) -> None:
    scene, height = painter.scene, 76 + 38 * len(margins)
    plate = Box(box.x + 50, box.y + (box.height - height) / 2, box.width - 100, height)
    painter.plate(plate, 14, SHADE, GOLD)
    heading = scene.status.partition(":")[0]
    painter.text(heading, plate.centre, plate.y + 32, 24, GOLD, align=0.5, bold=True)
    scores = scene.deals_won or margins
    for place, seat in enumerate(sorted(range(len(scores)), key=lambda seat: -scores[seat])):
        y, score = plate.y + 80 + 38 * place, scores[seat]
        painter.text(scene.seats[seat].name, plate.x + 32, y, 20, limit=plate.width - 170)
        text, colour = points_text(score, signed=True), _margin_colour(score)
        if scene.deals_won:
            text, colour = f"won {score}", GREEN if score == max(scores) else WHITE
        painter.text(text, plate.right - 32, y, 24, colour, align=1, bold=True)


def _draw_turns(painter: Painter, box: Box) -> None:
    """The last round, with the newest turn at the bottom."""
    scene = painter.scene
    painter.plate(box, 14, SHADE)
    box = box.grown(-10)
    columns = (box.x + 6, box.centre + 4)
    for x, heading in zip(columns, ("PLAYED", "FLIPPED"), strict=True):
        painter.text(heading, x, box.y + 6, 11, MUTED)
    pitch = min((box.height - 14) // len(scene.seats), 76)
    width = min(int((pitch - 26) / 1.4), 34)
    for row, turn in enumerate(scene.turns):
        y, newest = box.y + 17 + row * pitch, row == len(scene.turns) - 1
        if newest:
            painter.plate(Box(box.x - 2, y, box.width + 4, pitch), 8, (*WHITE, 30))
        name, colour = scene.seats[turn[0].seat].name, WHITE if newest else MUTED
        painter.text(name, columns[0], y + 10, 12, colour, limit=box.width - 12)
        for x, move in zip(columns, turn, strict=False):
            _draw_move(painter, move, x, y + 21, width)


def _draw_move(painter: Painter, move: Move, x: float, y: float, width: int) -> None:
    pending = move.card == painter.scene.pending
    if len(move.taken) > 1:  # A sweep's four cards must fit where two usually do.
        width = min(width, 20)
    if pending:
        painter.ring(x, y, width)
    painter.card(move.card, x, y, width)
    x, middle = x + width + 3, y + card_height(width) / 2
    if pending:
        painter.text("takes ?", x + 4, middle, 13, GOLD, bold=True)
    elif not move.taken:
        painter.text("stays", x + 3, middle, 12, MUTED)
    else:
        painter.text("+", x + 5, middle, 15, GOLD, align=0.5, bold=True)
        for index, card in enumerate(move.taken):
            painter.card(card, x + 13 + index * (width + 1), y, width)


def _draw_wide_seat(painter: Painter, number: int, box: Box) -> None:
    """The hand on the left; the score and the pile on the right."""
    seat, inner = painter.scene.seats[number], _draw_plate(painter, number, box)
    side = Box(inner.right - _PILE_WIDTH, inner.y, _PILE_WIDTH, inner.height)
    main = inner._replace(width=inner.width - _PILE_WIDTH - 20)
    _draw_name(painter, number, main)
    _draw_hand(painter, seat, main._replace(y=main.y + 32), 76)
    _draw_points(painter, seat, side)
    painter.text("PILE", side.x, side.y + 9, 11, MUTED)
    _draw_bar(painter, seat, side._replace(y=side.y + 26))
    painter.small_cards(seat.pile, Box(side.x, side.y + 46, side.width, 99), dim_worthless=True)


def _draw_narrow_seat(painter: Painter, number: int, box: Box) -> None:
    """The score, the hand and the pile, one under another."""
    seat, inner = painter.scene.seats[number], _draw_plate(painter, number, box)
    taken = _draw_points(painter, seat, inner)
    _draw_name(painter, number, inner._replace(width=inner.width - taken - 8))
    _draw_bar(painter, seat, inner._replace(y=inner.y + 26))
    _draw_hand(painter, seat, inner._replace(y=inner.y + 45), 48)
    pile = Box(inner.x, inner.y + 128, inner.width, 64)
    painter.small_cards(seat.pile, pile, dim_worthless=True)


def _draw_plate(painter: Painter, number: int, box: Box) -> Box:
    painter.plate(box, 14, SHADE, GOLD if number == painter.scene.mover else None)
    return box.grown(-_PADDING)


def _draw_name(painter: Painter, number: int, box: Box) -> None:
    seat, y = painter.scene.seats[number], box.y + 8
    colour = GOLD if number == painter.scene.mover else WHITE
    limit = box.width - 62 * seat.is_dealer
    x = box.x + painter.text(seat.name, box.x, y, 17, colour, bold=True, limit=limit)
    if seat.is_dealer:
        painter.tag("dealer", x + 32, y + 1, (*WHITE, 46), WHITE)


def _draw_points(painter: Painter, seat: Seat, box: Box) -> float:
    """Right-aligned in `box`. Returns the width taken."""
    par, y = painter.scene.par, box.y + 8
    width = painter.text(f" / par {points_text(par)}", box.right, y + 2, 13, MUTED, align=1)
    colour = GREEN if seat.points > par else WHITE
    points = str(seat.points)
    return width + painter.text(points, box.right - width, y, 20, colour, align=1, bold=True)


def _draw_bar(painter: Painter, seat: Seat, box: Box) -> None:
    """Points on a scale whose middle is par, and beside it the match so far."""
    par, width = painter.scene.par, box.width
    if seat.standing:
        painter.text(seat.standing, box.right, box.y + 3, 12, MUTED, align=1, limit=124)
        width -= 130
    painter.plate(Box(box.x, box.y, width, 6), 3, (*WHITE, 40))
    if seat.points > 0:
        filled = max(6, min(seat.points / (2 * par), 1) * width)
        painter.plate(Box(box.x, box.y, filled, 6), 3, GREEN if seat.points > par else GOLD)
    painter.plate(Box(box.x + width / 2 - 1, box.y - 3, 2, 12), 0, WHITE)


def _draw_hand(painter: Painter, seat: Seat, box: Box, width: int) -> None:
    painter.fan([None] * seat.hand_size if seat.hand is None else seat.hand, box, width)
    if painter.scene.margins:
        margin = seat.points - painter.scene.par
        text = f"{points_text(margin, signed=True)} this deal"
        y = box.y + card_height(width) / 2
        painter.text(text, box.centre, y, width // 5 + 12, _margin_colour(margin), align=0.5)


def _margin_colour(margin: float) -> tuple[int, ...]:
    return GREEN if margin > 0 else SALMON if margin < 0 else WHITE
