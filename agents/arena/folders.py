"""Claiming an output folder, so that two commands never mix their results."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import brief
from chinese_ten_env.core.files import locked, read_text

from ..evaluation.reports import write_json

FOLDER_VERSION = 1
_MAX_SETTINGS_BYTES = 1 << 20
_OUTPUTS = ("results.json", "results.csv", "report.html", "curves.png")


@contextmanager
def claimed(out: str | os.PathLike[str], kind: str, settings: Mapping[str, Any]) -> Iterator[Path]:
    """The folder of a tournament or a sweep: a new one, or one begun with the same settings."""
    folder = Path(out)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder for the results.")
    with locked(folder, f"Another command is at work in {folder}. Choose another folder."):
        _check(folder / f"{kind}.json", kind, {"version": FOLDER_VERSION, **settings})
        yield folder


def _check(file: Path, kind: str, settings: Mapping[str, Any]) -> None:
    folder = file.parent
    if not file.exists():
        if taken := [name for name in _OUTPUTS if (folder / name).exists()]:
            raise InputError(
                f"{folder} holds a {taken[0]} that is no {kind}'s. Choose another folder."
            )
        write_json(file, settings)
        return
    text = read_text(file, _MAX_SETTINGS_BYTES)
    try:
        earlier = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{file} is damaged. Choose another folder.") from None
    for name, value in settings.items():
        if earlier.get(name) != value:
            raise InputError(
                f"{folder} holds a {kind} with {name} {brief(earlier.get(name))}, not "
                f"{brief(value)}. Use the same settings to go on, or choose another folder."
            )
