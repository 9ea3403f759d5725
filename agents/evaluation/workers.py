"""Running jobs: in this process, or in several on this machine."""

import logging
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from typing import Any, Self, TypeVar

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import whole_number

Task = TypeVar("Task", bound=Callable[[], Any])

MAX_WORKERS = 256
ATTEMPTS = 3
# Each worker has one core. A library that spread over all of them would slow the others.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerDied(InputError):
    @classmethod
    def running(cls, job: object) -> Self:
        return cls(f"A worker crashed or was killed {ATTEMPTS} times while it ran {job}")


class Workers:
    """Runs jobs here, one at a time. A job is a function without arguments."""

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

    def result(self, job: object, future: Future[Any]) -> Any:
        """What a finished job returned; or raise what it raised."""
        return future.result()

    def as_finished(self, jobs: Iterable[Task]) -> Iterator[tuple[int, Task, Future[Any]]]:
        """Each job with its place in `jobs`, which are drawn only as workers come free."""
        waiting = enumerate(jobs)
        running: dict[Future[Any], tuple[int, Task]] = {}
        while True:
            for place, job in islice(waiting, max(self.slots - len(running), 0)):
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
                yield job, self.result(job, future)
                due += 1


class Threads(Workers):
    """For jobs that spend their time in kernels, which release the GIL."""

    def __init__(self, count: int) -> None:
        self.slots, self._threads = count, ThreadPoolExecutor(count)

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        return self._threads.submit(job)


class Processes(Workers):
    """Each process has a pool of its own, so one that dies takes only its own job with it."""

    def __init__(self, count: int) -> None:
        self.slots = count
        self._threads = ThreadPoolExecutor(count)
        self._pools: list[Any] = []
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._lock, self._closed = threading.Lock(), False

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
        for pool in self._pools:
            pool.shutdown(kill_workers=True)
        self._threads.shutdown(cancel_futures=True)

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        return self._threads.submit(self._run, sendable(job))

    def _run(self, job: "PickledJob") -> Any:
        from loky import BrokenProcessPool, ProcessPoolExecutor

        for _ in range(ATTEMPTS):
            try:
                with self._lock:
                    if self._closed:
                        break
                    if self._idle.empty():
                        start = {"initializer": _serve, "initargs": (os.getpid(),)}
                        self._pools.append(ProcessPoolExecutor(1, env=ONE_THREAD, **start))
                        self._idle.put(self._pools[-1])
                    pool = self._idle.get()
                    future = pool.submit(job)
                if not isinstance(future.exception(), BrokenProcessPool):
                    self._idle.put(pool)
                    return future.result()
            except BrokenProcessPool:  # It was killed between two jobs.
                continue
        raise WorkerDied.running(job)


class PickledJob:
    """A job as bytes. The worker opens it as part of running it, so a failure is the job's."""

    def __init__(self, title: str, data: bytes) -> None:
        self._title, self.data = title, data

    def __str__(self) -> str:
        return self._title

    def __call__(self) -> Any:
        import cloudpickle

        return cloudpickle.loads(self.data)()


def sendable(job: Callable[[], Any]) -> PickledJob:
    import cloudpickle

    try:
        return PickledJob(str(job), cloudpickle.dumps(job))
    except Exception as error:
        raise InputError(
            f"An agent can't be sent to a worker: {error}. "
            "Give it as file.py:name, or use one worker."
        ) from error


def local_workers(count: int) -> Workers:
    return Processes(count) if whole_number("workers", count, 1, MAX_WORKERS) > 1 else Workers()


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def watch() -> None:
        import psutil

        with suppress(psutil.NoSuchProcess):
            while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.getLogger("chinese_ten").setLevel(logging.ERROR)  # The parent says that it compiles.
    threading.Thread(target=watch, daemon=True).start()
