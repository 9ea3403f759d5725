"""Reading a file of records, a line at a time."""

import codecs
import io
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress

import msgspec

from ..core.encodings import decoded
from ..core.errors import InputError, whole_number
from .lines import MAX_LINE_BYTES, decode
from .record import Record, check

FilePath = str | os.PathLike[str]

# A file that starts with this many bad lines is some other kind of file.
MAX_BAD_FIRST_LINES = 20
_OWN_START = '{"version":1,"rules":{"version":1,"preset":"'
_JSON_TEXT = re.compile(r'"(?:\\.|[^"\\])*+"?')


class RecordError(InputError):
    """The game on line number `line` of a file can't be used."""

    def __init__(self, path: FilePath, line: int, reason: str) -> None:
        super().__init__(path, line, reason)
        self.path, self.line, self.reason = path, line, reason

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}: {self.reason}"


def read_records(
    path: FilePath, on_error: Callable[[RecordError], object] | None = None
) -> Iterator[Record]:
    """Each game of a file, checked by replaying it.

    A bad line is skipped, with a warning that gives its number. `on_error` is called instead
    of the warning, and may raise.
    """
    good = bad = 0
    for number, line in _lines(path):
        try:
            record = _checked(path, number, line)
        except RecordError as error:
            bad += 1
            if on_error is not None:
                on_error(error)
            elif not good and bad == MAX_BAD_FIRST_LINES:
                raise InputError(f"{error} No line before it is a game. Check the file.") from None
            else:
                warnings.warn(f"{error} That line is skipped.", stacklevel=2)
        else:
            good += 1
            yield record


def read_record(path: FilePath, game: int = 1) -> Record:
    """One game of a file, checked. Games count from 1, and every line with text is one."""
    game = whole_number("game", game, 1)
    games = 0
    for games, (number, line) in enumerate(_lines(path), 1):
        if games == game:
            return _checked(path, number, line)
    if not games:
        raise InputError(f"{path} is empty. Record some games in it first.")
    raise InputError(f"{path} has no game {game:,}. Choose from 1 to {games:,}.")


def _checked(path: FilePath, number: int, line: str) -> Record:
    try:
        if len(line) > MAX_LINE_BYTES:
            raise InputError(f"It is over the limit of {MAX_LINE_BYTES:,} characters.")
        record = decode(line.strip())
        check(record)
    except InputError as error:
        raise RecordError(path, number, str(error)) from None
    return record


def count_games(path: FilePath) -> int:
    """Good or bad, as `read_record` numbers them."""
    return sum(1 for _ in _lines(path))


def is_record_file(path: FilePath) -> bool:
    """Whether a line can be added: the file is UTF-8, and is empty or starts with a game."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            return False
    for _, text in _joined_lines(path):
        try:
            first = msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError):
            if len(text) > MAX_LINE_BYTES or not _OWN_START.startswith(text[: len(_OWN_START)]):
                return False  # Otherwise it is a line of ours that a crash cut off.
        else:
            return isinstance(first, dict) and {"version", "deals", "actions"} <= first.keys()
    return True


def _lines(path: FilePath) -> Iterator[tuple[int, str]]:
    """Each game's text, with the number of its first line. Other tools may have made a list."""
    for number, text in _joined_lines(path):
        games = [text.removesuffix(",") if text.endswith("},") else text]
        if text.startswith("[{") and len(text) <= MAX_LINE_BYTES:
            with suppress(msgspec.DecodeError, RecursionError):
                games = [
                    bytes(game).decode()
                    for game in msgspec.json.decode(text, type=list[msgspec.Raw])
                ]
        yield from ((number, game) for game in games if game not in ("[", "]"))


def _joined_lines(path: FilePath) -> Iterator[tuple[int, str]]:
    """As `_text_lines`, but those of pretty-printed JSON are joined. A cut-off line stays alone."""
    parts, first, depth, size = list[str](), 0, 0, 0
    for number, line in _text_lines(path):
        goes_on = line.startswith('"') if len(parts) == 1 else not line.startswith('{"version"')
        if parts and (not goes_on or size > MAX_LINE_BYTES):
            yield first, " ".join(parts)
            parts = []
        if not parts:
            if not (line.startswith(("{", "[{")) and line.endswith(("{", "[", ","))):
                yield number, line
                continue
            first, depth, size = number, 0, 0
        parts.append(line)
        bare = _JSON_TEXT.sub("", line)
        depth += sum(map(bare.count, "{[")) - sum(map(bare.count, "}]"))
        size += len(line) + 1
        if depth <= 0:
            yield first, " ".join(parts)
            parts = []
    if parts:
        yield first, " ".join(parts)


def _text_lines(path: FilePath) -> Iterator[tuple[int, str]]:
    """The lines that have text, with their numbers. Of an overlong line, only the start."""
    try:
        with open(path, "rb") as file:
            wide = file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = io.TextIOWrapper(
                file, "utf-16" if wide else "utf-8", errors="replace" if wide else "surrogateescape"
            )
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES + 1), ""), 1):
                if len(line) > MAX_LINE_BYTES:
                    yield number, line
                    while line and not line.endswith("\n"):
                        line = text.readline(MAX_LINE_BYTES)
                # Files that were joined together may have a byte order mark on any line.
                elif line := line.lstrip("\ufeff").strip():
                    # Each on its own: games may have been added to a file in another encoding.
                    yield (
                        number,
                        line if line.isascii() else decoded(line.encode(errors="surrogateescape")),
                    )
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None
