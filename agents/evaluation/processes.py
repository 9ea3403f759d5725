"""Running jobs in other processes on this machine."""

import ctypes
import faulthandler
import logging
import mmap
import os
import queue
import re
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from chinese_ten_env.core.errors import whole_number

from ..user_code.places import users_line
from .clock import SECONDS_BETWEEN_LOOKS, Move, MoveClock, interrupted_in, overdue
from .workers import ATTEMPTS, MAX_WORKERS, ONE_THREAD, PickledJob, WorkerDied, Workers, sendable

_STACK_SIGNAL = getattr(signal, "SIGUSR2", None)
_FRAME = re.compile(r'File "(.*)", line (\d+)')
_PR_SET_PDEATHSIG = 1


def local_workers(count: int, killable: bool = False) -> Workers:
    """One worker is this process itself, unless it must be `killable`."""
    count = whole_number("workers", count, 1, MAX_WORKERS)
    return Processes(count) if count > 1 or killable else Workers()


class _Worker:
    """A process in a pool of its own, so that if it dies it takes only its own job with it."""

    def __init__(self, folder: str) -> None:
        from loky import ProcessPoolExecutor

        files = Path(tempfile.mkdtemp(dir=folder))
        (files / "clock").write_bytes(bytes(MoveClock.SIZE))
        self.clock, self._stack = _clock_in(files), files / "stack"
        start = {"initializer": _serve, "initargs": (os.getpid(), files)}
        self.pool = ProcessPoolExecutor(1, env=ONE_THREAD, **start)

    def line_of(self, move: Move) -> str | None:
        """faulthandler answers even from within a call into C."""
        if _STACK_SIGNAL is None:
            return None
        with suppress(OSError):
            known = self._stack.stat().st_size
            os.kill(move.process, _STACK_SIGNAL)
            for _ in range(20):
                size = self._stack.stat().st_size
                time.sleep(0.05)
                if known < size == self._stack.stat().st_size:
                    break
            main_thread = self._stack.read_bytes()[known:].decode().strip().rpartition("\n\n")[2]
            frames = [(_unescaped(file), int(line)) for file, line in _FRAME.findall(main_thread)]
            return users_line(reversed(frames))
        return None


def _unescaped(file: str) -> str:
    escape = r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))"
    return re.sub(escape, lambda found: chr(int(found[found.lastindex or 0], 16)), file)


class Processes(Workers):
    def __init__(self, count: int) -> None:
        self.slots = count
        self._threads = ThreadPoolExecutor(count)
        self._folder = tempfile.TemporaryDirectory(
            prefix="chinese-ten-", ignore_cleanup_errors=True
        )
        self._workers: list[_Worker] = []
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._lock, self._closed = threading.Lock(), False

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._closed = True
        try:
            moves = [(move, each) for each in self._workers if (move := each.clock.read())]
            if moves and isinstance(failure[1], KeyboardInterrupt):
                move, worker = min(moves, key=lambda pair: pair[0].started)
                failure[1].add_note(interrupted_in(move, worker.line_of(move)))
        finally:
            for worker in self._workers:
                worker.pool.shutdown(kill_workers=True)
            self._threads.shutdown(cancel_futures=True)
            self._folder.cleanup()

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        return self._threads.submit(self._run, sendable(job))

    def _run(self, job: PickledJob) -> Any:
        from loky import BrokenProcessPool

        for _ in range(ATTEMPTS):
            try:
                with self._lock:
                    if self._closed:
                        break
                    if self._idle.empty():
                        self._workers.append(_Worker(self._folder.name))
                        self._idle.put(self._workers[-1])
                    worker = self._idle.get()
                    future = worker.pool.submit(job)
                while not wait([future], SECONDS_BETWEEN_LOOKS).done:
                    if error := overdue(worker.clock, worker.line_of):
                        with self._lock:
                            worker.pool.shutdown(kill_workers=True)
                        raise error
                if not isinstance(future.exception(), BrokenProcessPool):
                    self._idle.put(worker)
                    return future.result()
                worker.clock.stop()
            except BrokenProcessPool:  # It was killed between two jobs.
                continue
        raise WorkerDied.running(job)


def _clock_in(files: Path) -> MoveClock:
    with open(files / "clock", "r+b") as file:
        return MoveClock(mmap.mmap(file.fileno(), 0))


def _serve(parent: int, files: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's business.
    MoveClock.shared = _clock_in(files)
    if _STACK_SIGNAL is not None:
        faulthandler.register(_STACK_SIGNAL, os.open(files / "stack", os.O_WRONLY | os.O_CREAT))
    become_helper_of(parent)


def become_helper_of(parent: int) -> None:
    """Never outlive the parent, and leave it to say when code is being compiled."""

    def watch() -> None:
        import psutil

        with suppress(psutil.NoSuchProcess):
            while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    if sys.platform == "linux":  # The thread can't run while a call into C holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=watch, daemon=True).start()
    logging.getLogger("chinese_ten.compiler").setLevel(logging.ERROR)
