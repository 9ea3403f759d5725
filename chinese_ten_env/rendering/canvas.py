"""The parts of a picture: shapes, text, and the cards' faces and backs.

Pillow's shapes are jagged, so each part is drawn large, shrunk, and cached.
"""

import unicodedata
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from ..core.cards import RANKS, Card

OVERSAMPLE = 4

Colour = tuple[int, ...]

WHITE = (246, 244, 236)
MUTED = (166, 204, 184)
GOLD = (247, 200, 84)
INK = (30, 34, 44)
RED = (204, 36, 48)
GREEN = (126, 226, 160)
SALMON = (255, 150, 136)
SHADE = (2, 26, 18, 105)


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def centre(self) -> float:
        return self.x + self.width / 2

    def grown(self, by: float) -> "Box":
        return Box(self.x - by, self.y - by, self.width + 2 * by, self.height + 2 * by)


@cache
def font(size: int) -> Any:
    """The typeface that is built into Pillow."""
    return ImageFont.load_default(size)


class Canvas:
    """Draws on an RGB image."""

    def __init__(self, image: Image.Image) -> None:
        self.image = image

    def paste(self, sprite: Image.Image, x: float, y: float) -> None:
        self.image.paste(sprite, (round(x), round(y)), sprite)

    def plate(self, box: Box, radius: int, fill: Colour | None, edge: Colour | None = None) -> None:
        """A rounded rectangle. Colours may have an alpha."""
        self.paste(_plate(round(box.width), round(box.height), radius, fill, edge), box.x, box.y)

    def text(
        self,
        text: str,
        x: float,
        y: float,
        size: int,
        colour: Colour = WHITE,
        *,
        align: float = 0.0,
        bold: bool = False,
        limit: float = 1000,
    ) -> int:
        """Text centred on `y`, cut to `limit` pixels. `align` is 0 for left to 1 for right.

        Returns its width.
        """
        mask = _lettering(text, size, bold, round(limit))
        corner = round(x - align * mask.width), round(y - mask.height / 2)
        self.image.paste(colour, corner, mask)
        return mask.width

    def tag(self, text: str, x: float, y: float, fill: Colour, colour: Colour = INK) -> None:
        """A short text on a pill, centred on (x, y)."""
        width = _lettering(text, 12, True, 200).width + 8
        self.plate(Box(x - width / 2, y - 9, width, 18), 9, fill)
        self.text(text, x, y, 12, colour, align=0.5, bold=True, limit=200)


@lru_cache(maxsize=256)
def _plate(
    width: int, height: int, radius: int, fill: Colour | None, edge: Colour | None
) -> Image.Image:
    image = Image.new("RGBA", (width * OVERSAMPLE, height * OVERSAMPLE))
    corners = (0, 0, image.width - 1, image.height - 1)
    ImageDraw.Draw(image).rounded_rectangle(
        corners, radius * OVERSAMPLE, fill, edge, 2 * OVERSAMPLE
    )
    return image.reduce(OVERSAMPLE)


@lru_cache(maxsize=1024)
def _lettering(text: str, size: int, bold: bool, limit: int) -> Image.Image:
    face = font(size * OVERSAMPLE)
    # The typeface has only ASCII: accents are dropped, and other letters become "?".
    letters = (c for c in unicodedata.normalize("NFKD", text[:200]) if not unicodedata.combining(c))
    shown = whole = "".join(c if " " <= c <= "~" else "?" for c in letters)
    keep = len(whole)
    while keep and (length := face.getlength(shown)) > limit * OVERSAMPLE:
        # Agents' paths differ at their ends, so cut out the middle.
        keep = min(keep - 1, int(keep * limit * OVERSAMPLE / length))
        shown = f"{whole[: keep // 2]}...{whole[len(whole) - keep // 2 :]}"
    mask = Image.new("L", (int(face.getlength(shown)) + 2 * OVERSAMPLE, 2 * size * OVERSAMPLE))
    baseline = (OVERSAMPLE, round(1.36 * size) * OVERSAMPLE)
    weight = round(size * OVERSAMPLE / 40) if bold else 0
    ImageDraw.Draw(mask).text(baseline, shown, 255, face, "ls", stroke_width=weight)
    return mask.reduce(OVERSAMPLE)


Point = tuple[float, float]
Curve = tuple[Point, Point, Point]

_STEPS = 12

# The right half of each suit's outline, from top to bottom, as cubic Bézier curves. It lies in a
# square from -1 to 1, with y downwards.
_STEM: tuple[Curve, ...] = (
    ((0.1, 0.72), (0.2, 0.9), (0.36, 1.0)),
    ((0.2, 1.0), (0.1, 1.0), (0.0, 1.0)),
)
_CLUB: tuple[Curve, ...] = (
    ((0.4, -1.0), (0.6, -0.56), (0.27, -0.22)),
    ((0.6, -0.4), (0.96, -0.16), (0.96, 0.2)),
    ((0.96, 0.68), (0.32, 0.82), (0.07, 0.36)),
    *_STEM,
)
_DIAMOND: tuple[Curve, ...] = (
    ((0.22, -0.62), (0.48, -0.28), (0.78, 0.0)),
    ((0.48, 0.28), (0.22, 0.62), (0.0, 1.0)),
)
_HEART: tuple[Curve, ...] = (
    ((0.14, -1.1), (0.94, -1.06), (0.94, -0.38)),
    ((0.94, 0.1), (0.3, 0.48), (0.0, 0.98)),
)
_SPADE: tuple[Curve, ...] = (
    ((0.28, -0.56), (0.88, -0.28), (0.88, 0.2)),
    ((0.88, 0.68), (0.28, 0.8), (0.07, 0.4)),
    *_STEM,
)
# Each suit's y at the top, and its curves.
_HALVES = ((-1.0, _CLUB), (-1.0, _DIAMOND), (-0.5, _HEART), (-1.0, _SPADE))


ASPECT = 1.4
# The room around a sprite for its shadow.
MARGIN = 6
# Narrower cards show only a rank and a suit.
MIN_PIPS_WIDTH = 60
MIN_CORNER_WIDTH = 36

_PAPER = (253, 251, 245)
_DIM_PAPER = (176, 196, 184)
_BACK = (34, 62, 122)
_JACK = 10

# Pips from -1 to 1 across and down.
_CORNERS: list[Point] = [(x, y) for x in (-1, 1) for y in (-1, 1)]
_SIX: list[Point] = [*_CORNERS, (-1, 0), (1, 0)]
_EIGHT = [*_CORNERS, *((x, y / 3) for x, y in _CORNERS)]
_PIPS: dict[int, list[Point]] = {
    2: [(0, -1), (0, 1)],
    3: [(0, -1), (0, 0), (0, 1)],
    4: _CORNERS,
    5: [*_CORNERS, (0, 0)],
    6: _SIX,
    7: [*_SIX, (0, -0.5)],
    8: [*_SIX, (0, -0.5), (0, 0.5)],
    9: [*_EIGHT, (0, 0)],
    10: [*_EIGHT, (0, -2 / 3), (0, 2 / 3)],
}
# The heights of the points of the jack's, queen's and king's crowns.
_CROWNS = ((0.55, 0.8, 0.55), (0.6, 0.85, 1.0, 0.85, 0.6), (1.0, 1.15, 1.0))


def card_height(width: int) -> int:
    return round(width * ASPECT)


@cache
def _outline(suit: int) -> list[Point]:
    top, curves = _HALVES[suit]
    half = [(0.0, top)]
    for curve in curves:
        controls = np.array([half[-1], *curve])
        for t in np.arange(1, _STEPS + 1) / _STEPS:
            weights = [(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3]
            half.append(tuple(weights @ controls))
    return half + [(-x, y) for x, y in reversed(half)]


class _Face:
    """A card being drawn. Lengths are in card widths."""

    def __init__(self, width: int, paper: Colour) -> None:
        self.unit = width * OVERSAMPLE
        self.image = Image.new("RGBA", (self.unit, card_height(width) * OVERSAMPLE))
        self.draw = ImageDraw.Draw(self.image)
        corners = (0, 0, self.image.width - 1, self.image.height - 1)
        self.draw.rounded_rectangle(corners, 0.1 * self.unit, paper, (150, 150, 144), 2)

    def suit(self, suit: int, x: float, y: float, size: float, colour: Colour, up: int = 1) -> None:
        self.polygon([(x + a * size, y + b * size * up) for a, b in _outline(suit)], colour)

    def polygon(self, points: list[Point], colour: Colour) -> None:
        self.draw.polygon([(x * self.unit, y * self.unit) for x, y in points], colour)

    def frame(self, x: float, y: float, fill: Colour | None, edge: Colour) -> None:
        """A centred rectangle with its top left corner at (x, y)."""
        left, top = x * self.unit, y * self.unit
        corners = (left, top, self.image.width - 1 - left, self.image.height - 1 - top)
        self.draw.rounded_rectangle(corners, 0.05 * self.unit, fill, edge, OVERSAMPLE)

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        corners = (x - radius, y - radius, x + radius, y + radius)
        self.draw.ellipse([side * self.unit for side in corners], colour)

    def text(self, text: str, x: float, y: float, size: float, colour: Colour) -> None:
        """Bold text, centred on `x` and standing on `y`. Its letters are set close, for the 10."""
        pixels, pitch = round(size * self.unit), size * (0.5 if text == "10" else 0.58)
        for index, letter in enumerate(text):
            at = ((x + (index - (len(text) - 1) / 2) * pitch) * self.unit, y * self.unit)
            self.draw.text(at, letter, colour, font(pixels), "ms", stroke_width=round(pixels / 32))

    def sprite(self) -> Image.Image:
        card = self.image.reduce(OVERSAMPLE)
        shadow = Image.new("RGBA", (card.width + 2 * MARGIN, card.height + 2 * MARGIN))
        small = card.width < MIN_CORNER_WIDTH
        shadow.paste((0, 0, 0, 120), (MARGIN, MARGIN + (1 if small else 2)), card)
        shadow = shadow.filter(ImageFilter.GaussianBlur(0.8 if small else 1.8))
        shadow.alpha_composite(card, (MARGIN, MARGIN))
        return shadow


@lru_cache(maxsize=1024)
def face(card: Card, width: int, value: int = 0, dim: bool = False) -> Image.Image:
    """A card with its shadow and, where there is room, its points on a gold disc."""
    drawn = _Face(width, _DIM_PAPER if dim else _PAPER)
    colour = RED if card.is_red else INK
    rank = RANKS[card.rank].replace("T", "10")
    if width < MIN_CORNER_WIDTH:
        drawn.text(rank, 0.5, 0.62, 0.66, colour)
        drawn.suit(card.suit, 0.5, 1.0, 0.26, colour)
        return drawn.sprite()
    if width < MIN_PIPS_WIDTH:
        drawn.text(rank, 0.26, 0.4, 0.4, colour)
        drawn.suit(card.suit, 0.25, 0.62, 0.13, colour)
        drawn.suit(card.suit, 0.66, 1.02, 0.25, colour)
    else:
        drawn.text(rank, 0.165, 0.28, 0.27, colour)
        drawn.suit(card.suit, 0.16, 0.42, 0.08, colour)
        _draw_middle(drawn, card, colour)
    if value:
        radius = 0.125 if width >= MIN_PIPS_WIDTH else 0.165
        x, y = radius + 0.045, ASPECT - radius - 0.05
        size = radius * (1.25 if value < 100 else 0.95)
        drawn.disc(x, y, radius, GOLD)
        drawn.text(str(value), x, y + 0.35 * size, size, (84, 56, 6))
    return drawn.sprite()


def _draw_middle(drawn: _Face, card: Card, colour: Colour) -> None:
    x, y = 0.6, ASPECT / 2
    if card.rank == 0:
        drawn.suit(card.suit, 0.56, y + 0.03, 0.28, colour)
    elif card.rank < _JACK:
        for across, down in _PIPS[card.rank + 1]:
            up = -1 if down > 0 else 1
            drawn.suit(card.suit, x + 0.185 * across, y + 0.46 * down, 0.1, colour, up)
    else:
        corners = [side * drawn.unit for side in (0.33, 0.14, 0.89, ASPECT - 0.14)]
        tint = (250, 230, 220) if card.is_red else (226, 232, 242)
        drawn.draw.rounded_rectangle(corners, 0.05 * drawn.unit, tint, colour, OVERSAMPLE // 2)
        _draw_crown(drawn, _CROWNS[card.rank - _JACK], 0.61, 0.58, colour)
        drawn.suit(card.suit, 0.61, 0.93, 0.19, colour)


def _draw_crown(
    drawn: _Face, heights: tuple[float, ...], x: float, base: float, colour: Colour
) -> None:
    gold, reach, step = (222, 164, 40), 0.19, 0.38 / (len(heights) - 1)
    tips = [(x - reach + i * step, base - 0.26 * height) for i, height in enumerate(heights)]
    edge = [point for tip in tips for point in (tip, (tip[0] + step / 2, base - 0.09))][:-1]
    drawn.polygon([(x - 0.15, base), *edge, (x + 0.15, base)], gold)
    band = [(-0.15, 0.02), (0.15, 0.02), (0.15, 0.065), (-0.15, 0.065)]
    drawn.polygon([(x + across, base + down) for across, down in band], colour)
    for tip in tips:
        drawn.disc(*tip, 0.028, colour)


@lru_cache(maxsize=32)
def back(width: int) -> Image.Image:
    drawn = _Face(width, _PAPER)
    drawn.frame(0.06, 0.06, _BACK, _BACK)
    drawn.frame(0.12, 0.12, None, (130, 160, 216))
    for row in range(9):
        for column in range(4 - row % 2):
            x, y = 0.26 + 0.16 * column + 0.08 * (row % 2), 0.28 + 0.105 * row
            drawn.suit(1, x, y, 0.07, (84, 116, 184))
    drawn.disc(0.5, ASPECT / 2, 0.22, GOLD)
    drawn.disc(0.5, ASPECT / 2, 0.195, _BACK)
    # A cross: the Chinese numeral ten.
    for a, b in ((0.115, 0.02), (0.02, 0.115)):
        corners = ((-a, -b), (a, -b), (a, b), (-a, b))
        drawn.polygon([(0.5 + x, ASPECT / 2 + y) for x, y in corners], GOLD)
    return drawn.sprite()
