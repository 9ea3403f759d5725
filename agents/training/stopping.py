"""Ending a run early: by Ctrl-C, a signal or a callback."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..user_code.scope import keeping_working_folder

Callback = Callable[[dict[str, Any]], object]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a run, which was saved."""


class Hook:
    """A user's callback. Once it has asked to stop or has raised, it is not called again."""

    def __init__(self, callback: Callback | None) -> None:
        self._callback, self.stopped = callback, False
        self.error: Exception | None = None

    def __call__(self, figures: dict[str, Any]) -> None:
        if self._callback and not self.stopped:
            try:
                with keeping_working_folder():
                    answer = self._callback(figures)
                self.stopped = answer is False or answer is np.False_
            except Exception as error:  # Raised again when the run is saved.
                self.stopped, self.error = True, error


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """The first Ctrl-C asks to stop after this update. The second stops at once."""
    stop = threading.Event()

    def request(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    numbers = (signal.SIGINT, signal.SIGTERM)
    if threading.current_thread() is not threading.main_thread():
        numbers = ()  # type: ignore[assignment]
    # A worker process that ignores a signal leaves it to its parent.
    heeded = [n for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)]
    previous = {number: signal.signal(number, request) for number in heeded}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
