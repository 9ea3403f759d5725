"""A scene as a picture of a card table."""

import math
from functools import cache

import numpy as np
from PIL import Image

from ..core.view import Move
from .canvas import GOLD, MUTED, SALMON, SHADE, WHITE, Box, Canvas
from .faces import card_height
from .painter import SMALL, Painter, Remarks
from .panels import NARROW_HEIGHT, WIDE_HEIGHT, draw_narrow_seat, draw_wide_seat, margin_colour
from .scene import Scene
from .words import points_text

# Video codecs want multiples of 16.
WIDTH, HEIGHT = 1024, 768

_FELT = Box(10, 34, WIDTH - 20, HEIGHT - 68)
_GAP = 12
_STOCK_WIDTH, _TURNS_WIDTH = 170, 236
_NO_REMARKS = Remarks()


def draw_scene(scene: Scene, remarks: Remarks = _NO_REMARKS, *, flat: bool = False) -> Image.Image:
    """The viewer, or else seat 0, sits at the bottom, and play goes clockwise.

    `flat` lights the felt evenly, for formats whose few colours would show bands.
    """
    painter = Painter(_empty_table(flat).copy(), scene, remarks)
    area, players, own = _FELT.grown(-16), len(scene.seats), scene.viewer or 0
    draw_wide_seat(painter, own, Box(area.x, area.bottom - WIDE_HEIGHT, area.width, WIDE_HEIGHT))
    draw_seat = draw_wide_seat if players == 2 else draw_narrow_seat
    height = WIDE_HEIGHT if players == 2 else NARROW_HEIGHT
    step = (area.width + _GAP) / (players - 1)
    for place in range(players - 1):
        box = Box(area.x + place * step, area.y, step - _GAP, height)
        draw_seat(painter, (own + place + 1) % players, box)

    top, room = area.y + height + _GAP, area.height - height - WIDE_HEIGHT - 2 * _GAP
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
    listed = 4 * (card_height(SMALL) + 2) if scene.stock or scene.bottom is not None else 0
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
    for place, seat in enumerate(sorted(range(len(margins)), key=lambda seat: -margins[seat])):
        y, margin = plate.y + 80 + 38 * place, margins[seat]
        painter.text(scene.seats[seat].name, plate.x + 32, y, 20, limit=plate.width - 170)
        text = points_text(margin, signed=True)
        painter.text(text, plate.right - 32, y, 24, margin_colour(margin), align=1, bold=True)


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
        name, colour = scene.seats[turn.seat].name, WHITE if newest else MUTED
        painter.text(name, columns[0], y + 10, 12, colour, limit=box.width - 12)
        for x, move in zip(columns, turn.moves, strict=False):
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
