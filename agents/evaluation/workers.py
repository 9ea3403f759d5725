"""Running jobs: one at a time or in threads, and what every kind of workers shares."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Any, Self, TypeVar

from chinese_ten_env import InputError

Task = TypeVar("Task", bound=Callable[[], Any])

MAX_WORKERS = 256
ATTEMPTS = 3
_MOST_THREADS = 4  # Python between the kernels leaves no work for more.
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


def with_threads(workers: Workers, threads: int) -> AbstractContextManager[Workers]:
    """Threads in the place of a lone worker."""
    if threads > 1 and type(workers) is Workers:
        return Threads(min(threads, _MOST_THREADS))
    return nullcontext(workers)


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

    if isinstance(job, PickledJob):
        return job
    try:
        return PickledJob(str(job), cloudpickle.dumps(job))
    except Exception as error:
        raise InputError(
            f"An agent can't be sent to a worker: {error}. "
            "Give it as file.py:name, or use one worker."
        ) from error
