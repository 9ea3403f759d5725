"""What every plot needs: labels that hold a user's text, and the picture's bytes."""

import io
from contextlib import suppress
from functools import cache
from typing import Any

from ..text import printable


def set_label(label: Any, text: str, longest: int = 200) -> None:
    """Put `text` in a Matplotlib label as it is, in fonts that have its characters.

    A character that no installed font has is written as its escape, not drawn as a box.
    """
    text = printable(text)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-longest // 2 + 1 :]}"
    families = [_family_with(character) for character in text]
    label.set_text("".join(c if f else ascii(c)[1:-1] for c, f in zip(text, families, strict=True)))
    label.set_fontfamily(list(dict.fromkeys(filter(None, [_family_with("a"), *families]))))
    label.set_parse_math(False)


@cache
def _family_with(character: str) -> str | None:
    from matplotlib import font_manager

    if character == "\n":
        return _family_with("a")
    upright = [font for font in font_manager.fontManager.ttflist if font.style == "normal"]
    upright.sort(key=lambda font: (font.weight != 400, font.name != "DejaVu Sans", font.name))
    for font in upright:
        with suppress(ValueError, OSError, RuntimeError):
            has_it = font_manager.get_font(font.fname).get_char_index(ord(character))
            if has_it and "Last" not in font.name:  # Last Resort has a box for everything.
                return font.name
    return None


def png_of(figure: Any) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
