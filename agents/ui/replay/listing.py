"""A line for each game in a file, to choose one from."""

from pathlib import Path

from chinese_ten_env import InputError
from chinese_ten_env.records import Record, RecordError, read_records
from chinese_ten_env.records.reading import MAX_BAD_FIRST_LINES
from chinese_ten_env.rendering.words import points_text

from ...text import printable
from ..console import console, show_error
from .frames import seat_names


def list_games(path: Path) -> None:
    """Print each game's number and margins, and each bad line's fault."""
    out, good, bad = console(), 0, 0

    def report(error: RecordError) -> None:
        nonlocal bad
        bad += 1
        show_error(str(error))
        if not good and bad == MAX_BAD_FIRST_LINES:
            raise InputError(f"No game was found at the start of {path}. Is it the right file?")

    for good, record in enumerate(read_records(path, report), 1):
        line = f"{good + bad}  {record.rules.name}: {_outcome(record)}"
        out.print(line, soft_wrap=True)
    if bad:
        raise InputError(
            f"Bad lines: {bad:,}. Good games, which can be used as they are: {good:,}."
        )
    if not good:
        out.print(printable(f"{path} holds no games."), soft_wrap=True)


def _outcome(record: Record) -> str:
    names, result = seat_names(record), record.result
    if result is None:
        return f"{', '.join(names)}; unfinished"
    margins = (points_text(margin, signed=True) for margin in result.margins)
    text = ", ".join(f"{name} {margin}" for name, margin in zip(names, margins, strict=True))
    return text if result.forfeit is None else f"{text}; {names[result.forfeit]} forfeited"
