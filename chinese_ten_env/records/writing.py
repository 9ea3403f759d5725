"""Noting one game as it is played, and adding games to a file."""

import codecs
import os
from collections.abc import Iterable
from pathlib import Path

from ..core.cards import DECK, Card
from ..core.deals import deal_of
from ..core.errors import InputError, brief
from ..sim.game import Game
from .lines import MAX_LINE_BYTES, agent_names, encode
from .record import Record, result_of

_OWN_START = b'{"version":1,"rules":{'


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

    It holds no open file, so there is nothing to close, and it pickles. Each call is one
    appending write, so the processes of a POSIX machine can share a file.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f'Records go in a file, such as "games.jsonl", not {brief(path)}.')
        self.path = Path(path).absolute()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with open(self.path, "ab+") as file:
                file.seek(0)
                start = file.read(MAX_LINE_BYTES)
        except OSError as error:
            reason = error.strerror or "it is not a plain file"
            raise InputError(f"Can't write records to {path}: {reason}. Check the path.") from None
        if not _holds_records(start):
            raise InputError(
                f"{path} exists, and is not a UTF-8 file of game records. Choose another name."
            )

    def write(self, record: Record) -> None:
        self.write_lines(encode(record))

    def write_lines(self, lines: bytes) -> None:
        """Add games that are already lines of a record file."""
        with open(self.path, "ab+", buffering=0) as file:
            # A writer that was killed may have left half a line, which must not spoil this one.
            if start := file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    lines = b"\n" + lines
            written = 0
            try:
                while written < len(lines):
                    written += file.write(lines[written:])
            except OSError as error:  # A full disk leaves no half line.
                if os.fstat(file.fileno()).st_size == start + written:
                    file.truncate(start)
                raise OSError(error.errno, error.strerror, str(self.path)) from None


def _holds_records(start: bytes) -> bool:
    first = start.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")[0]
    if first.startswith(b"{") and b'"actions"' in first:
        return True
    # The first line may itself be cut off, or the file empty.
    return _OWN_START.startswith(first[: len(_OWN_START)])
