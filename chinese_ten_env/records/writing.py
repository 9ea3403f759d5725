"""Recording games as they are played, and adding them to a record file."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..core.cards import DECK, DECK_SIZE, Card
from ..core.errors import InputError, brief
from ..core.setups import deal_of
from ..engine.state import NOBODY
from ..sim.array import Cards, GameArray, Rows
from ..sim.game import Game
from .reading import MAX_LINE_LENGTH, FilePath, game_texts, joined_lines
from .record import RECORD_VERSION, Record, Result, encode, recorded_win_by, result_of

MAX_NAME_LENGTH = 500
_STARTS_OF_OUR_LINES = [
    f'{{"version":{version},"rules":{{"version":1,"preset":"'
    for version in range(1, RECORD_VERSION + 1)
]


def agent_names(agents: Iterable[object], players: int) -> tuple[str, ...]:
    """A name for each seat, as text that JSON can hold."""
    names = list(agents) if isinstance(agents, Iterable) and not isinstance(agents, str) else []
    if len(names) != players:
        raise InputError(f"Give a list of {players} names, one for each seat, not {brief(agents)}.")
    # A path that is not valid Unicode holds surrogates.
    return tuple(str(name)[:MAX_NAME_LENGTH].encode(errors="replace").decode() for name in names)


class Recorder:
    """Builds the `Record` of a `Game`, from its first decision on. `win_by` is for a match."""

    def __init__(self, game: Game, agents: Iterable[object], win_by: str = "points") -> None:
        if game._games["lays"][0] or game._games["deals_done"][0]:
            raise InputError("This game has begun. Make the Recorder before the first move.")
        self._game, self._agents = game, agent_names(agents, game.players)
        self._deals = [deal_of(game._games["deck"][0].tolist(), game.rules)]
        self._actions: list[Card] = []
        self._win_by = recorded_win_by(win_by, int(game._setups["deals"][0]))

    def note(self, action: int) -> None:
        """Call this after each `game.apply(action)` that succeeds."""
        game = self._game
        self._actions.append(DECK[action])
        if game._games["deals_done"][0] == len(self._deals) and not game.done:
            self._deals.append(deal_of(game._games["deck"][0].tolist(), game.rules))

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
            win_by=self._win_by,
        )


class BatchRecorder:
    """Records every game of a `GameArray`. Give `watch` to `play_out` as a watcher."""

    def __init__(self, array: GameArray) -> None:
        self._array, games, deals = array, len(array.games), array.setups["deals"].item()
        self._decks = np.zeros((games, deals, DECK_SIZE), np.int8)
        self._actions = np.zeros((games, deals * DECK_SIZE), np.int8)  # At most one for each card.
        self._action_counts, self._deal_counts = np.zeros((2, games), np.int64)

    def watch(self, rows: Rows, cards: Cards) -> None:
        new = rows[self._array.games["lays"][rows] == 0]
        self._decks[new, self._deal_counts[new]] = self._array.games["deck"][new]
        self._deal_counts[new] += 1
        self._actions[rows, self._action_counts[rows]] = cards
        self._action_counts[rows] += 1

    def lines(self, agents: Iterable[Sequence[str]], win_by: str = "points") -> bytes:
        """The finished games, for `RecordWriter.write_encoded`. `agents` has each game's names."""
        array, rules, lines = self._array, self._array.rules, []
        points, margins = array.points.tolist(), array.margins.tolist()
        forfeited = (array.games["forfeiter"] != NOBODY).tolist()
        counts = (self._action_counts - forfeited).tolist()  # A record omits the illegal card.
        options = array.setups["auto_capture"].item(), array.setups["deals"].item(), win_by
        checked_names = cache(agent_names)
        for row, names in enumerate(agents):
            decks = self._decks[row, : self._deal_counts[row]].tolist()
            record = Record(
                rules,
                tuple([deal_of(deck, rules) for deck in decks]),
                checked_names(tuple(names), array.players),
                self._actions[row, : counts[row]].tolist(),
                result_of(array.game(row)) if forfeited[row] else Result(points[row], margins[row]),
                *options,
            )
            lines.append(encode(record))
        return b"".join(lines)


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
        """Add games that are already encoded."""
        with self._lock("write"):
            self._append(lines)

    def write_encoded(self, lines: bytes) -> None:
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
            yield sum(1 for _ in game_texts(self.path))

    def _lock(self, purpose: str) -> Any:
        """A lock beside the file. Raises if the file now holds something other than games."""
        from filelock import FileLock

        if self.path.exists() and not _is_record_file(self.path):
            raise InputError(
                f"{self.path} exists, and is not a UTF-8 file of game records. Choose another name."
            )
        target = Path(os.path.realpath(self.path))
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


def _is_record_file(path: FilePath) -> bool:
    """Whether a line can be added: the file is empty or starts with a game."""
    if not os.path.isfile(path):
        return False
    for _, text in joined_lines(path):
        try:
            first = msgspec.json.decode(text)
        except (ValueError, RecursionError):
            is_ours = any(start.startswith(text[: len(start)]) for start in _STARTS_OF_OUR_LINES)
            if len(text) > MAX_LINE_LENGTH or not is_ours:  # Ours may be cut off by a crash.
                return False
        else:
            return isinstance(first, dict) and {"version", "deals", "actions"} <= first.keys()
    return True
