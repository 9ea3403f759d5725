"""Getting a person's games into the record file, whatever happens to the file or the terminal."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from chinese_ten_env import InputError
from chinese_ten_env.records import Record, RecordWriter

from ...text import printable


class RecordKeeper:
    """A game that can't be written waits, and is tried again with the next one and at the end."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self._path: Path | None = None if path is None else RecordWriter(path).path
        self._waiting: list[Record] = []
        self.saved = 0
        self.problem: str | None = None

    def add(self, record: Record) -> None:
        if self._path:
            self._waiting.append(record)
            self.flush()

    def flush(self) -> None:
        self.problem = None
        try:
            while self._path and self._waiting:
                RecordWriter(self._path).write(self._waiting[0])  # It makes a lost folder again.
                del self._waiting[0]
                self.saved += 1
        except (OSError, InputError) as error:
            cause = (
                f"Can't write {self._path}: {error.strerror}."
                if isinstance(error, OSError)
                else error
            )
            self.problem = printable(f"{cause} Games not recorded: {len(self._waiting)}.")


@contextmanager
def on_hangup(act: Callable[[], object]) -> Iterator[None]:
    """Call `act` when the terminal is closed or the process is told to end, instead of dying."""
    names = ("SIGHUP", "SIGTERM") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    told = threading.Event()

    def once(*_: object) -> None:  # A second signal must not cut the saving short.
        if not told.is_set():
            told.set()
            act()

    for number in heeded:
        signal.signal(number, once)
    try:
        yield
    finally:
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)
