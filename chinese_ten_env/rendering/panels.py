"""Each seat's part of the picture: name, score against par, hand and pile."""

from .canvas import GOLD, GREEN, MUTED, SALMON, SHADE, WHITE, Box
from .faces import card_height
from .painter import Painter
from .scene import Seat
from .words import points_text

WIDE_HEIGHT = 172
NARROW_HEIGHT = 212

_PADDING = 14
_PILE_WIDTH = 262


def draw_wide_seat(painter: Painter, number: int, box: Box) -> None:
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


def draw_narrow_seat(painter: Painter, number: int, box: Box) -> None:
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
        painter.text(text, box.centre, y, width // 5 + 12, margin_colour(margin), align=0.5)


def margin_colour(margin: float) -> tuple[int, ...]:
    return GREEN if margin > 0 else SALMON if margin < 0 else WHITE
