"""Reading a record file: a game at a time, or as arrays for imitation and offline learning."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..core.cards import DECK_SIZE
from ..core.errors import InputError, flag, one_of, unknown, whole_number
from ..core.files import NOT_UTF8
from ..engine import calls
from ..engine.layout import OBSERVATION_SIZE, STATE_SIZE
from ..engine.state import REWARDS
from .record import Record, decode, replay

FilePath = str | os.PathLike[str]

# The longest match takes a third of this.
MAX_LINE_LENGTH = 1 << 20
# A file that starts with this many bad lines is some other kind of file.
MAX_BAD_FIRST_LINES = 20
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
    for number, line in game_texts(path):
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
    for games, (number, line) in enumerate(game_texts(path), 1):
        if games == game:
            return _checked(path, number, line)
    if not games:
        raise InputError(f"{path} is empty. Record some games in it first.")
    raise InputError(f"{path} has no game {game:,}. Choose from 1 to {games:,}.")


def _checked(path: FilePath, number: int, line: str) -> Record:
    try:
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(f"It is over the limit of {MAX_LINE_LENGTH:,} characters.")
        if _UNDECODED.search(line):
            raise InputError(f"It {NOT_UTF8}")
        return decode(line.strip())
    except InputError as error:
        raise RecordError(path, number, str(error)) from None


def game_texts(path: FilePath) -> Iterator[tuple[int, str]]:
    """Each game's text, with the number of its first line. A JSON list of games is unpacked."""
    for number, text in joined_lines(path):
        games = [text.removesuffix(",") if text.endswith("},") else text]
        if text.startswith("[{") and len(text) <= MAX_LINE_LENGTH:
            with suppress(ValueError, RecursionError):
                items = msgspec.json.decode(text, type=list[msgspec.Raw])
                games = [bytes(item).decode() for item in items]
        yield from ((number, game) for game in games if game not in ("[", "]"))


def joined_lines(path: FilePath) -> Iterator[tuple[int, str]]:
    """As `_text_lines`, with a pretty-printed game joined into one. A cut-off line stays alone."""
    parts, first, depth, size = list[str](), 0, 0, 0
    for number, line in _text_lines(path):
        goes_on = line.startswith('"') if len(parts) == 1 else not line.startswith('{"version"')
        if parts and (not goes_on or size > MAX_LINE_LENGTH):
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
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH + 1), ""), 1):
                if number == 1 and (_UNDECODED.match(line) or "\0" in line[:2]):  # UTF-16.
                    raise InputError(f"{path} {NOT_UTF8}")
                if len(line) > MAX_LINE_LENGTH:
                    yield number, line
                    while line and not line.endswith("\n"):
                        line = text.readline(MAX_LINE_LENGTH)
                # Files that were joined together may have a byte order mark on any line.
                elif line := line.lstrip("\ufeff").strip():
                    yield number, line
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None


_Layout = dict[str, tuple[type, tuple[int, ...]]]
_COLUMNS: _Layout = {
    "observations": (np.uint8, (OBSERVATION_SIZE,)),
    "masks": (np.int8, (DECK_SIZE,)),
    "actions": (np.int64, ()),
    "rewards": (np.float32, ()),
    "returns": (np.float32, ()),
    "seats": (np.int64, ()),
    "games": (np.int64, ()),
}
_HIDDEN_COLUMNS: _Layout = {"states": (np.uint8, (STATE_SIZE,))}


def to_arrays(
    records: FilePath | Iterable[Record],
    *,
    reward: str = "points",
    agent: str | None = None,
    states: bool = False,
) -> dict[str, NDArray[Any]]:
    """One row for each decision of the finished games, or only for those that `agent` made.

    The keys are `observations`, `masks`, `actions`, `rewards`, `returns`, `seats` and `games`.
    With `states`, the key `states` has `Game.state()`, which shows the hidden cards too.
    """
    reward = one_of("reward", reward, REWARDS)
    if isinstance(records, str | os.PathLike):
        records = read_records(records)
    # Bytes grow in place. Joining each game's arrays at the end would need the memory twice.
    layout = _COLUMNS | (_HIDDEN_COLUMNS if flag("states", states) else {})
    columns = {name: bytearray() for name in layout}
    names: set[str] = set()
    for index, record in enumerate(records):
        names.update(record.agents)
        if record.result is None or (agent is not None and agent not in record.agents):
            continue
        arrays = _arrays_of(record, reward, layout)
        arrays["games"][:] = index
        kept = np.array([agent in (None, name) for name in record.agents])[arrays["seats"]]
        for name, array in arrays.items():
            columns[name] += array[kept].tobytes()
    if agent is not None and names and agent not in names:
        raise unknown("agent", agent, sorted(names))
    return {
        name: np.frombuffer(columns[name], kind).reshape(-1, *shape)
        for name, (kind, shape) in layout.items()
    }


def _arrays_of(record: Record, reward: str, layout: _Layout) -> dict[str, NDArray[Any]]:
    rows = len(record.actions)
    arrays: dict[str, NDArray[Any]] = {
        name: np.empty((rows, *shape), kind) for name, (kind, shape) in layout.items()
    }
    observations, masks, seats = arrays["observations"], arrays["masks"], arrays["seats"]
    paid = np.empty((rows + 1, record.players))  # paid[n]: the rewards for action n - 1.
    for row, (game, rewards) in enumerate(replay(record, reward)):
        paid[row] = rewards
        if row < rows:
            seats[row] = seat = game.mover or 0
            calls.observe_one(game._games, game._setups, seat, observations[row], masks[row])
            if "states" in arrays:
                arrays["states"][row] = game.state()

    to_come = paid[:0:-1].cumsum(axis=0)[::-1]
    for seat in range(record.players):
        own = np.flatnonzero(seats == seat)
        arrays["returns"][own] = returns = to_come[own, seat]
        arrays["rewards"][own] = -np.diff(returns, append=0.0) + 0.0  # never -0.0
    arrays["actions"][:] = record.actions
    return arrays
