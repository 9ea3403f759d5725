"""What the result files of every command have in common."""

import csv
import io
import json
import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.rules import CompleteRules

from ..text import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def rules_entry(rules: CompleteRules) -> str | dict[str, Any]:
    """A preset's name, or with house rules all that `Rules.from_dict` needs."""
    return rules.preset if rules.name == rules.preset else rules.to_dict()


def write_json(path: str | os.PathLike[str], data: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(data, indent=2, allow_nan=False) + "\n")


def write_report(path: Path, content: bytes) -> bool:
    """Whether `path` was written. On Windows a file that is open in a spreadsheet can't be."""
    spare = path.with_stem(f"{path.stem}.new")
    try:
        write_atomically(path, content)
    except PermissionError:
        if not path.exists():
            raise
        with suppress(PermissionError):
            write_atomically(spare, content)
        _tell_of_lock(path, spare)
        return False
    with suppress(PermissionError):
        spare.unlink(missing_ok=True)
    return True


@cache
def _tell_of_lock(path: Path, spare: Path) -> None:
    notice = f"{path} is open in another program. Until it is closed, see {spare.name}."
    logging.getLogger("chinese_ten").warning(printable(notice))


def write_csv(path: str | os.PathLike[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Rows with the same keys. Text that a spreadsheet would run gets a leading apostrophe."""
    cells = [{heading: _as_text(cell) for heading, cell in row.items()} for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(cells[0]))
    writer.writeheader()
    writer.writerows(cells)
    write_report(Path(path), text.getvalue().encode(errors="backslashreplace"))


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    risky = cell[:1].isspace() or cell.startswith(_FORMULA_STARTS)
    return "'" * risky + printable(cell)
