"""Noting one game as it is played, and adding games to a file."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.cards import DECK, Card
from ..core.deals import deal_of
from ..core.errors import InputError, brief
from ..sim.game import Game
from .lines import agent_names, encode
from .reading import count_games, is_record_file
from .record import Record, result_of

if TYPE_CHECKING:
    from filelock import BaseFileLock


class Recorder:
    """Follows a `Game` from its first decision."""

    def __init__(self, game: Game, agents: Iterable[object]) -> None:
        if game._games["lays"][0] or game._games["deals_done"][0]:
            raise InputError("This game has begun. Make the Recorder before the first move.")
        self._game = game
        self._agents = tuple(agent_names(agents, game.players))
        self._deals = [deal_of(game._games, game._setups)]
        self._actions: list[Card] = []

    def note(self, action: int) -> None:
        """Call this after each `game.apply(action)` that succeeds."""
        game = self._game
        self._actions.append(DECK[action])
        if game._games["deals_done"][0] == len(self._deals) and not game.done:
            self._deals.append(deal_of(game._games, game._setups))

    def record(self) -> Record:
        """The game so far."""
        game = self._game
        return Record(
            rules=game.rules,
            deals=tuple(self._deals),
            agents=self._agents,
            actions=tuple(self._actions),
            result=result_of(game),
            auto_capture=bool(game._setups["auto_capture"][0]),
            match_length=int(game._setups["deals"][0]),
        )


class RecordWriter:
    """Adds games to the end of a file, which it makes at once if need be.

    It holds no open file, so there is nothing to close, and it pickles. Writers take turns by a
    lock, so any number of threads and processes can share a file.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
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
        """As `append`, less the games that another writer has added: seeded runs repeat them."""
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
        """The number of games in the file, to deal on from. One caller at a time may do so."""
        lock = self._lock("deals")
        try:
            held = lock.acquire(timeout=1)
        except TimeoutError:
            logging.getLogger("chinese_ten").warning("Waiting for another recording to this file.")
            held = lock.acquire()
        with held:
            yield count_games(self.path)

    def _lock(self, purpose: str) -> "BaseFileLock":
        """A lock beside the file, if that is still one that games may be added to."""
        from filelock import FileLock

        if self.path.exists() and not is_record_file(self.path):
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
