"""Running jobs on a Ray cluster that is already up."""

import logging
import socket
from collections.abc import Callable
from concurrent.futures import Future
from importlib.metadata import version
from typing import Any, Self
from urllib.parse import urlsplit

from chinese_ten_env import InputError
from chinese_ten_env.errors import brief

from ..evaluation.workers import ATTEMPTS, WorkerDied, Workers, local_workers, sendable
from ..extras import require_extra
from .luggage import Luggage

_CONNECT_SECONDS = 5
# Jobs that wait for a CPU are what makes an autoscaling cluster grow.
_JOBS_FOR_EACH_CPU, _FEWEST_JOBS = 3, 16


def choose_workers(count: int, ray: str | None, luggage: Luggage) -> Workers:
    return local_workers(count) if ray is None else Cluster(ray, luggage)


class Cluster(Workers):
    """If this program is connected to Ray already, that connection is used and left open."""

    def __init__(self, address: str, luggage: Luggage) -> None:
        require_extra("ray", "Running on Ray")
        self._address, self._luggage = address, luggage
        self._running: dict[Future[Any], Any] = {}

    def __enter__(self) -> Self:
        import ray

        self._connects = not ray.is_initialized()
        if self._connects:
            _check_address(self._address)
            try:
                ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)
            except Exception as error:
                raise InputError(
                    f"Can't join the Ray cluster at {self._address}: {error}. "
                    "Run this on one of its nodes, with the same Python and Ray."
                ) from error
        cpus = int(ray.cluster_resources().get("CPU", 0))
        self.slots = max(_JOBS_FOR_EACH_CPU * cpus, _FEWEST_JOBS)
        self._task = ray.remote(num_cpus=1, max_retries=ATTEMPTS - 1)(_runner())
        self._shared = ray.put(sendable(self._luggage.unpack).data)
        return self

    def __exit__(self, *_: object) -> None:
        import ray

        for task in list(self._running.values()):
            ray.cancel(task, force=True)
        if self._connects:
            ray.shutdown()

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        task = self._task.remote(version("chinese-ten"), self._shared, sendable(job).data)
        future: Future[Any] = task.future()
        self._running[future] = task
        future.add_done_callback(self._running.pop)
        return future

    def result(self, job: object, future: Future[Any]) -> Any:
        from ray.exceptions import RayError, RayTaskError

        try:
            answer = future.result()
        except RayTaskError as error:
            raise error.cause from None
        except RayError as error:
            raise WorkerDied.running(job) from error
        if isinstance(answer, str):
            raise InputError(answer)
        return answer[0]


def _check_address(address: str) -> None:
    """Refuse at once what Ray would retry for minutes, or take as an order to start a cluster."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if address.startswith("ray://") else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(
            f"{brief(address)} is no Ray address. Give the head node's, such as 127.0.0.1:6379."
        )
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise InputError(
            f"Nothing answers at {address}: {error.strerror or error}. "
            "Start the cluster first, with: ray start --head"
        ) from None


def _runner() -> Callable[..., Any]:
    """An inner function travels by value, so it can speak on a node that lacks this package."""

    def run(release: str, unpack: bytes, job: bytes) -> Any:
        from importlib import metadata

        from ray import cloudpickle

        try:
            found = metadata.version("chinese-ten")
        except metadata.PackageNotFoundError:
            found = "none"
        if found != release:
            return f"Every Ray node needs chinese-ten {release}, and one has {found}. Install it."
        cloudpickle.loads(unpack)()
        return [cloudpickle.loads(job)()]

    return run
