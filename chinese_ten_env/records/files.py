"""Record files: reading them a game at a time, and adding games to them."""

import logging
import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from ..core.errors import InputError, brief, whole_number
from ..core.files import NOT_UTF8
from .lines import MAX_LINE_BYTES, decode, encode
from .record import Record, check

FilePath = str | os.PathLike[str]

# A file that starts with this many bad lines is some other kind of file.
MAX_BAD_FIRST_LINES = 20
_OWN_START = '{"version":1,"rules":{"version":1,"preset":"'
# What `surrogateescape` makes of bytes that are not UTF-8.
_UNDECODED = re.compile("[\udc80-\udcff]")
_JSON_STRING = re.compile(r'"(?:\\.|[^"\\])*+"?')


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
        if _UNDECODED.search(line):
            raise InputError(f"It {NOT_UTF8}")
        record = decode(line.strip())
        check(record)
    except InputError as error:
        raise RecordError(path, number, str(error)) from None
    return record


def _is_record_file(path: FilePath) -> bool:
    """Whether a line can be added: the file is empty or starts with a game."""
    if not os.path.isfile(path):
        return False
    for _, text in _joined_lines(path):
        try:
            first = msgspec.json.decode(text)
        except (ValueError, RecursionError):
            if len(text) > MAX_LINE_BYTES or not _OWN_START.startswith(text[: len(_OWN_START)]):
                return False  # Otherwise it is a line of ours that a crash cut off.
        else:
            return isinstance(first, dict) and {"version", "deals", "actions"} <= first.keys()
    return True


def _lines(path: FilePath) -> Iterator[tuple[int, str]]:
    """Each game's text, with the number of its first line. A JSON list of games is unpacked."""
    for number, text in _joined_lines(path):
        games = [text.removesuffix(",") if text.endswith("},") else text]
        if text.startswith("[{") and len(text) <= MAX_LINE_BYTES:
            with suppress(ValueError, RecursionError):
                items = msgspec.json.decode(text, type=list[msgspec.Raw])
                games = [bytes(item).decode() for item in items]
        yield from ((number, game) for game in games if game not in ("[", "]"))


def _joined_lines(path: FilePath) -> Iterator[tuple[int, str]]:
    """As `_text_lines`, with a pretty-printed game joined into one. A cut-off line stays alone."""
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
        bare = _JSON_STRING.sub("", line)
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
        with open(path, encoding="utf-8", errors="surrogateescape") as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES + 1), ""), 1):
                if number == 1 and _UNDECODED.match(line):  # Such as UTF-16's byte order mark.
                    raise InputError(f"{path} {NOT_UTF8}")
                if len(line) > MAX_LINE_BYTES:
                    yield number, line
                    while line and not line.endswith("\n"):
                        line = text.readline(MAX_LINE_BYTES)
                # Files that were joined together may have a byte order mark on any line.
                elif line := line.lstrip("\ufeff").strip():
                    yield number, line
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None


class RecordWriter:
    """Adds games to the end of a file, which it makes at once if need be.

    It holds no open file, so there is nothing to close, and it pickles. Writers take turns by a
    lock, so any number of threads and processes can share a file.
    """

    def __init__(self, path: FilePath) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f'Records go in a file, such as "games.jsonl", not {brief(path)}.')
        self.path = Path(path).absolute()
        self._bytes_read = 0
        self._hashes_of_others = Counter[int]()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.append(b"")
        except OSError as error:
            raise InputError(
                f"Can't write records to {path}: {error.strerror}. Check the path."
            ) from None

    def write(self, record: Record) -> None:
        self.append(encode(record))

    def append(self, lines: bytes) -> None:
        """Add games that are already lines of a record file."""
        with self._lock("write"):
            self._append(lines)

    def write_lines(self, lines: bytes) -> None:
        """As `append`, but skip the games that others have added: seeded runs repeat them."""
        others = self._hashes_of_others
        with self._lock("write"), open(self.path, "ab+") as file:
            if file.seek(0, os.SEEK_END) < self._bytes_read:  # It was emptied or replaced.
                self._bytes_read = 0
                others.clear()
            file.seek(self._bytes_read)
            others.update(hash(line.strip()) for line in file)
            self._bytes_read = file.tell()
            new = []
            for line in lines.splitlines(keepends=True):
                if others[key := hash(line.strip())]:
                    others[key] -= 1
                else:
                    new.append(line)
            self._bytes_read = self._append(b"".join(new))

    @contextmanager
    def next_deal(self) -> Iterator[int]:
        """The number of games in the file: the next deal's index. Other callers wait meanwhile."""
        lock = self._lock("deals")
        try:
            held = lock.acquire(timeout=1)
        except TimeoutError:
            logging.getLogger("chinese_ten").warning("Waiting for another recording to this file.")
            held = lock.acquire()
        with held:
            yield sum(1 for _ in _lines(self.path))

    def _lock(self, purpose: str) -> Any:
        """A lock beside the file. Raises if the file now holds something other than games."""
        from filelock import FileLock

        if self.path.exists() and not _is_record_file(self.path):
            raise InputError(
                f"{self.path} exists, and is not a UTF-8 file of game records. Choose another name."
            )
        target = self.path.resolve()
        return FileLock(target.with_name(f".{target.name}.{purpose}.lock"))

    def _append(self, lines: bytes) -> int:
        """Returns the file's new size."""
        with open(self.path, "ab+", buffering=0) as file:
            # A writer that was killed may have left half a line, which must not spoil this one.
            if (start := file.seek(0, os.SEEK_END)) and lines:
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    lines = b"\n" + lines
            written = 0
            try:
                while written < len(lines):
                    written += file.write(lines[written:])
            except OSError as error:  # A full disk leaves no half line.
                file.truncate(start)
                raise OSError(error.errno, error.strerror, str(self.path)) from None
            return start + written
