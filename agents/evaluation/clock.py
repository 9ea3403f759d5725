"""Watching a user's agent: saying where it is stuck, and holding it to a time limit."""

import ctypes
import logging
import math
import os
import signal
import struct
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

from chinese_ten_env import InputError

from ..text import printable
from ..user_code.inputs import line_that_raised, users_line

SLOW_SECONDS = 10
SECONDS_BETWEEN_LOOKS = 0.05

_reported_slow: set[str] = set()


class TooSlow(InputError):
    """An agent went over the time limit."""


class Move(NamedTuple):
    """A call of an agent that is under way."""

    started: float
    limit: float
    rows: int
    process: int
    agent: str
    deals: str


class MoveClock:
    """The call under way, in memory that another process may share."""

    SIZE = 1024
    shared: ClassVar["MoveClock | None"] = None
    """In a worker, the clock that its parent watches."""
    _LAYOUT = struct.Struct("ddqq700p200p")

    def __init__(self, memory: Any) -> None:
        self._memory, self._process = memory, os.getpid()

    def start(self, agent: str, deals: str, rows: int, limit: float | None) -> None:
        texts = (text.encode(errors="replace") for text in (agent, deals))
        figures = time.monotonic(), limit or math.inf, rows, self._process
        self._memory[: self._LAYOUT.size] = self._LAYOUT.pack(*figures, *texts)

    def stop(self) -> None:
        self._memory[:8] = bytes(8)

    @contextmanager
    def running(self, agent: str, where: str) -> Iterator[None]:
        """Time work that has no limit. An exception leaves the clock set, so Ctrl-C can name it."""
        self.start(agent, where, 1, None)
        yield
        self.stop()

    def read(self) -> Move | None:
        content = bytes(self._memory)
        started, limit, rows, process, *texts = self._LAYOUT.unpack_from(content)
        if not started or content != bytes(self._memory):  # It is being written.
            return None
        return Move(
            started, limit, rows, process, *(text.decode(errors="replace") for text in texts)
        )


def overdue(clock: MoveClock, line_of: Callable[[Move], str | None]) -> TooSlow | None:
    """The error for a call that is over its time limit. A call that is only slow is logged once."""
    if (move := clock.read()) is None:
        return None
    seconds = time.monotonic() - move.started
    if seconds > move.limit * move.rows:
        return TooSlow(
            f"{move.agent} went over the time limit of {move.limit:g} s a move "
            f"{_where(move, line_of(move))}. Mend it, or raise --time-limit."
        )
    if seconds > SLOW_SECONDS and move.agent not in _reported_slow:
        _reported_slow.add(move.agent)
        notice = f"{move.agent} has not answered for {seconds:.0f} s {_where(move, line_of(move))}."
        hint = " evaluate and tournament take a --time-limit for a move." * math.isinf(move.limit)
        logging.getLogger("chinese_ten").warning(printable(notice + hint))
    return None


def interrupted_in(move: Move, line: str | None) -> str:
    seconds = time.monotonic() - move.started
    return f"{move.agent} had been busy for {seconds:.1f} s {_where(move, line)}."


def _where(move: Move, line: str | None) -> str:
    return f"in {move.deals}" + (f", at {line}" if line else "")


@contextmanager
def watched_clock() -> Iterator[MoveClock]:
    """A worker's clock, or else one that a thread watches. A thread can't interrupt C code."""
    if MoveClock.shared:
        try:
            yield MoveClock.shared
        finally:
            MoveClock.shared.stop()
        return
    clock, player = MoveClock(bytearray(MoveClock.SIZE)), threading.get_ident()
    done, errors = threading.Event(), list[TooSlow]()

    def line_of(_: Move) -> str | None:
        stack = traceback.extract_stack(sys._current_frames()[player])
        return users_line((frame.filename, frame.lineno) for frame in stack)

    def watch() -> None:
        while not done.wait(1 if errors else SECONDS_BETWEEN_LOOKS):
            if error := overdue(clock, line_of):
                errors.append(error)
                _interrupt(player)

    watcher = threading.Thread(target=watch, daemon=True)
    try:
        try:
            watcher.start()
            yield clock
        finally:
            done.set()
            watcher.join()
    except KeyboardInterrupt as interruption:
        if not errors:
            if move := clock.read():
                interruption.add_note(interrupted_in(move, line_that_raised(interruption)))
            raise
    if errors:
        raise errors[0]


def _interrupt(thread: int) -> None:
    is_heard = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_heard and thread == threading.main_thread().ident and hasattr(signal, "pthread_kill"):
        signal.pthread_kill(thread, signal.SIGINT)  # This also ends a sleep, or a wait for input.
    else:
        kind = ctypes.py_object(KeyboardInterrupt)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), kind)
