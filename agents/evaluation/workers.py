"""Mapping jobs over workers: this process, threads, or other processes.

A job is a function without arguments. `Processes` is the back end for this machine, on loky, and
`arena/cluster.py` has the one for Ray.
"""

import abc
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
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

import cloudpickle

from chinese_ten_env.core.errors import InputError, whole_number

from ..user_code.copies import dumps
from ..user_code.inputs import users_line
from .clock import SECONDS_BETWEEN_LOOKS, Move, MoveClock, interrupted_in, overdue

Task = TypeVar("Task", bound=Callable[[], Any])

MAX_WORKERS = 256
ATTEMPTS = 3
# Each worker has one core. A library that spread over all of them would slow the others.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# loky restarts a worker that has grown by this much, and warns of a leak. Training alone takes more
# than its default.
_ROOM_TO_GROW = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}
_MOST_THREADS = 4  # More would wait for the GIL between kernels.
_STACK_SIGNAL = getattr(signal, "SIGUSR2", None)
_FRAME = re.compile(r'File "(.*)", line (\d+)')
_PR_SET_PDEATHSIG = 1


class WorkerDied(InputError):
    """A worker crashed or was killed while it ran a job."""


class Workers:
    """Runs jobs in this process, one at a time."""

    slots = 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Drop the jobs that are still running."""

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)
        return future

    def as_finished(self, jobs: Iterable[Task]) -> Iterator[tuple[int, Task, Future[Any]]]:
        """Each job with its place in `jobs`, which are drawn only as workers come free."""
        waiting = enumerate(jobs)
        running: dict[Future[Any], tuple[int, Task]] = {}
        while True:
            for place, job in islice(waiting, self.slots - len(running)):
                running[self.submit(job)] = place, job
            if not running:
                return
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                yield *running.pop(future), future

    def in_order(self, jobs: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        """Each job with its result, just as one worker would give them, errors included."""
        early, due = {}, 0
        for place, job, future in self.as_finished(jobs):
            early[place] = job, future
            while due in early:
                job, future = early.pop(due)
                yield job, future.result()
                due += 1


class Threads(Workers):
    """For jobs that spend their time in kernels, which release the GIL."""

    def __init__(self, count: int) -> None:
        self.slots, self._threads = count, ThreadPoolExecutor(count)

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        return self._threads.submit(job)


class RemoteWorkers(Threads, abc.ABC):
    """A thread for each slot sends a job to another process, and again if that process dies."""

    _is_closed = False

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        try:
            pickled = dumps(job)
        except Exception as error:
            raise InputError(
                f"An agent can't be sent to a worker: {error}. "
                "Give it as file.py:name, or use one worker."
            ) from error
        return self._threads.submit(self._run, job, pickled)

    def _run(self, job: object, pickled: bytes) -> Any:
        for _ in range(ATTEMPTS):
            if not self._is_closed:
                with suppress(WorkerDied):
                    return self._attempt(job, pickled)
        raise WorkerDied(f"A worker crashed or was killed {ATTEMPTS} times while it ran {job}")

    @abc.abstractmethod
    def _attempt(self, job: object, pickled: bytes) -> Any:
        """Run the job once, and wait for it. Raises `WorkerDied` if its process dies."""


def local_workers(count: int, killable: bool = False) -> Workers:
    """One worker is this process itself, unless it must be `killable`."""
    count = whole_number("workers", count, 1, MAX_WORKERS)
    return Processes(count) if count > 1 or killable else Workers()


def with_threads(workers: Workers, threads: int) -> AbstractContextManager[Workers]:
    """Threads in the place of a lone worker."""
    if threads > 1 and type(workers) is Workers:
        return Threads(min(threads, _MOST_THREADS))
    return nullcontext(workers)


class Processes(RemoteWorkers):
    """Local processes. Each shares a clock with this one, which kills it if a move is overdue."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._folder = tempfile.TemporaryDirectory("chinese-ten", ignore_cleanup_errors=True)
        self._workers: list[_Process] = []
        self._idle: queue.SimpleQueue[_Process] = queue.SimpleQueue()
        self._lock = threading.Lock()

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._is_closed = True
        try:
            moves = [(move, each) for each in self._workers if (move := each.clock.read())]
            if moves and isinstance(failure[1], KeyboardInterrupt):
                move, worker = min(moves, key=lambda pair: pair[0].started)
                failure[1].add_note(interrupted_in(move, worker.line_of(move)))
        finally:
            for worker in self._workers:
                worker.pool.shutdown(kill_workers=True)
            super().__exit__()
            self._folder.cleanup()

    def _attempt(self, job: object, pickled: bytes) -> Any:
        from loky import BrokenProcessPool

        try:
            with self._lock:
                if self._is_closed:
                    raise WorkerDied
                if self._idle.empty():
                    self._workers.append(_Process(Path(tempfile.mkdtemp(dir=self._folder.name))))
                    self._idle.put(self._workers[-1])
                worker = self._idle.get()
                future = worker.pool.submit(_run_pickled, pickled)
            while not wait([future], SECONDS_BETWEEN_LOOKS).done:
                if error := overdue(worker.clock, worker.line_of):
                    with self._lock:
                        worker.pool.shutdown(kill_workers=True)
                    raise error
            worker.clock.stop()
            if not isinstance(future.exception(), BrokenProcessPool):
                self._idle.put(worker)
            return future.result()
        except BrokenProcessPool as error:
            raise WorkerDied from error


class _Process:
    """A process in a pool of its own, so that if it dies it takes only its own job with it."""

    def __init__(self, files: Path) -> None:
        from loky import ProcessPoolExecutor

        (files / "clock").write_bytes(bytes(MoveClock.SIZE))
        self.clock, self._stack = _clock_in(files), files / "stack"
        start = {"initializer": _start_process, "initargs": (os.getpid(), files)}
        self.pool = ProcessPoolExecutor(1, env=ONE_THREAD | _ROOM_TO_GROW, **start)

    def line_of(self, move: Move) -> str | None:
        """The user's line that it is running. faulthandler answers even from a call into C."""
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
    """faulthandler escapes the letters beyond ASCII, but not the backslashes of a path."""
    escape = r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})"
    return re.sub(escape, lambda found: chr(int(found[0][2:], 16)), file)


def _clock_in(files: Path) -> MoveClock:
    with open(files / "clock", "r+b") as file:
        return MoveClock(mmap.mmap(file.fileno(), 0))


def _run_pickled(job: bytes) -> Any:
    """Unpickling is part of the job, so that its failure does not break the pool."""
    return cloudpickle.loads(job)()


def _start_process(parent: int, files: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    MoveClock.shared = _clock_in(files)
    if _STACK_SIGNAL is not None:
        stack = os.open(files / "stack", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        faulthandler.register(_STACK_SIGNAL, stack)
    become_helper_of(parent)


def become_helper_of(parent: int) -> None:
    """Make this process end when its parent does, and leave notices of compiling to the parent."""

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
