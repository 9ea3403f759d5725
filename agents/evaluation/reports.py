"""What the result files of every command have in common."""

import csv
import io
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.rules import CompleteRules

_FORMULA_STARTS = ("=", "+", "-", "@")


def rules_entry(rules: CompleteRules) -> str | dict[str, Any]:
    """A preset's name, or with house rules all that `Rules.from_dict` needs."""
    return rules.preset if rules.name == rules.preset else rules.to_dict()


def write_json(path: str | os.PathLike[str], data: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(data, indent=2, allow_nan=False) + "\n")


def write_csv(path: str | os.PathLike[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Rows with the same keys. Text that a spreadsheet would run gets a leading apostrophe."""
    cells = [{heading: _as_text(cell) for heading, cell in row.items()} for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(cells[0]))
    writer.writeheader()
    writer.writerows(cells)
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))


def _as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and (cell[:1].isspace() or cell.startswith(_FORMULA_STARTS))
    return f"'{cell}" if risky else cell
