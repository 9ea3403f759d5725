"""Smooth shapes and text. Pillow's shapes are jagged, so each is drawn large, shrunk and cached."""

import unicodedata
from functools import cache, lru_cache
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageFont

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
