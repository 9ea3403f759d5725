"""Laying cards out on a canvas: singly, in a fan, or in rows."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from PIL import Image

from ..core.cards import Card
from .canvas import GOLD, WHITE, Box, Canvas
from .faces import MARGIN, back, card_height, face
from .scene import Scene

SMALL = 22


class Remarks(NamedTuple):
    """What a replay adds to a picture."""

    caption: str = ""
    chosen: Card | None = None
    labels: Mapping[Card, str] = {}
    legend: str = ""
    """What the labels are."""
    alarm: bool = False


class Painter(Canvas):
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
        """A centred row, overlapping if it must, with the marks of the decision at hand."""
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
        for width in range(SMALL, 9, -2):
            across, down = width + 2, card_height(width) + 2
            columns = int((box.width + 2) // across)
            if math.ceil(len(cards) / columns) * down <= box.height + 2:
                break
        for index, card in enumerate(cards):
            row, column = divmod(index, columns)
            dim = dim_worthless and not self.scene.values[card]
            self.card(card, box.x + column * across, box.y + row * down, width, dim)
