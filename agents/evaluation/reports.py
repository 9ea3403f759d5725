"""What the result files of every command have in common: JSON, CSV and plots."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.rules import CompleteRules

from ..text import as_cell, printable, short_names

PICTURE_MARK = "chinese-ten figure"
_CHINESE_FONTS = {"Noto Sans CJK JP", "Noto Sans CJK SC", "Hiragino Sans GB", "Microsoft YaHei"}


def rules_entry(rules: CompleteRules) -> str | dict[str, Any]:
    """A preset's name, or with house rules all that `Rules.from_dict` needs."""
    return rules.preset if rules.name == rules.preset else rules.to_dict()


def write_json(path: str | os.PathLike[str], data: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(data, indent=2, allow_nan=False) + "\n")


def write_csv(path: str | os.PathLike[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Rows with the same keys."""
    cells = [{k: as_cell(v) if isinstance(v, str) else v for k, v in row.items()} for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(cells[0]))
    writer.writeheader()
    writer.writerows(cells)
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))


def set_label(label: Any, text: str, longest: int = 200) -> None:
    """Put a user's text in a Matplotlib label. Without a font for them, CJK letters are escaped."""
    from matplotlib.font_manager import get_font_names

    text, fonts = printable(text), sorted(_CHINESE_FONTS.intersection(get_font_names()))
    text = short_names([text], longest)[text]
    if not fonts:
        text = re.sub("[\u2e80-\U0010ffff]", lambda found: ascii(found[0])[1:-1], text)
    label.set(text=text, fontfamily=["DejaVu Sans", *fonts], parse_math=False)


def picture_of(figure: Any, kind: str = "png") -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format=kind, metadata={"Creator": PICTURE_MARK})
    return picture.getvalue()
