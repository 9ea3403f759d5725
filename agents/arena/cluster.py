"""Running jobs on a Ray cluster that is already up."""

import io
import logging
import os
import pickle
import shutil
import socket
import tempfile
import threading
import uuid
import zipfile
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import brief

from ..evaluation.processes import local_workers
from ..evaluation.workers import ATTEMPTS, WorkerDied, Workers, sendable
from ..extras import require_extra
from .bundle import Bundle

_CONNECT_SECONDS, _TIDY_SECONDS = 5, 10
# Jobs that wait for a CPU are what makes an autoscaling cluster grow.
_JOBS_FOR_EACH_CPU, _FEWEST_JOBS = 3, 16


def choose_workers(count: int, ray: str | None, bundle: Bundle, killable: bool = False) -> Workers:
    return local_workers(count, killable) if ray is None else Cluster(ray, bundle)


class Cluster(Workers):
    """If this program is connected to Ray already, that connection is used and left open."""

    def __init__(self, address: str, bundle: Bundle) -> None:
        require_extra("ray", "Running on Ray")
        self._address, self._bundle = address, bundle
        self._running: dict[Future[Any], Any] = {}
        self._is_open, self._name = True, f"chinese-ten-{uuid.uuid4().hex}"
        # Ray reads this when it is imported. Under `uv run` it would otherwise upload the working
        # folder, and build the workers' environment from it.
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")

    def __enter__(self) -> Self:
        import ray

        self._connects = not ray.is_initialized()
        with tempfile.TemporaryDirectory(prefix="chinese-ten-") as scratch:
            path = self._bundle.write_zip(Path(scratch))
            if self._connects:
                _connect(self._address)
            # Unlike a working_dir, an object lasts as long as we hold it. A buffer is not copied.
            self._files = ray.put(pickle.PickleBuffer(path.read_bytes())) if path else None
        cpus = int(ray.cluster_resources().get("CPU", 0))
        self.slots = max(_JOBS_FOR_EACH_CPU * cpus, _FEWEST_JOBS)
        self._has_gpus = bool(ray.cluster_resources().get("GPU"))
        # Workers with a variable of their own serve no other call, whose modules would stay loaded.
        environment = {"env_vars": {"CHINESE_TEN_FOLDER": self._name}}
        # Ray would try again without limit whenever its memory monitor has killed a task.
        self._remote = partial(ray.remote, max_retries=0, runtime_env=environment)
        self._task = self._remote(num_cpus=1)(_runner())
        self._entrance = sendable(self._bundle.entrance()).data
        return self

    def __exit__(self, *_: object) -> None:
        import ray

        self._is_open = False
        for task in list(self._running.values()):
            ray.cancel(task, force=True)
        if self._files:
            self._remove_files()
        if self._connects:
            ray.shutdown()

    def _remove_files(self) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

        name, self._files = self._name, None
        remove = self._remote(num_cpus=0)(
            lambda: shutil.rmtree(Path(tempfile.gettempdir(), name), ignore_errors=True)
        )
        nodes = [OnNode(node["NodeID"], soft=False) for node in ray.nodes() if node["Alive"]]
        tasks = [remove.options(scheduling_strategy=node).remote() for node in nodes]
        ray.wait(tasks, num_returns=len(tasks), timeout=_TIDY_SECONDS)

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        from ray.exceptions import RayError, RayTaskError

        gpus = int(self._has_gpus and getattr(job, "wants_gpu", False))
        arguments = version("chinese-ten"), self._files, self._entrance, sendable(job).data, gpus
        answer: Future[Any] = Future()

        def attempt(left: int) -> None:
            try:
                task = self._task.options(num_gpus=gpus).remote(*arguments)
            except Exception as error:  # In a callback it would be lost.
                return answer.set_exception(error)
            self._running[answer] = task
            task.future().add_done_callback(partial(ended, left - 1))

        def ended(left: int, future: Future[Any]) -> None:
            error = future.exception()
            died = isinstance(error, RayError) and not isinstance(error, RayTaskError)
            if died and left and self._is_open:  # Not from Ray's own thread, which must stay free.
                return threading.Thread(target=attempt, args=(left,), daemon=True).start()
            del self._running[answer]
            if error:
                answer.set_exception(error)
            else:
                answer.set_result(future.result())

        attempt(ATTEMPTS)
        return answer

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


def _connect(address: str) -> None:
    import ray

    _check_address(address)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        raise InputError(
            f"Can't join the Ray cluster at {address}: {error}. "
            "Run this on one of its nodes, with the same Python and Ray."
        ) from error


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

    def run(release: str, files: Any, entrance: bytes, job: bytes, gpus: int) -> Any:
        from importlib import metadata

        from ray import cloudpickle

        try:
            found = metadata.version("chinese-ten")
        except metadata.PackageNotFoundError:
            found = "none"
        if found != release:
            return f"Every Ray node needs chinese-ten {release}, and one has {found}. Install it."
        if not gpus:  # Ray leaves them in sight of a task that has asked for none.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        if files is not None:
            from filelock import FileLock

            folder = Path(tempfile.gettempdir(), os.environ["CHINESE_TEN_FOLDER"])
            folder.mkdir(0o700, exist_ok=True)
            with FileLock(folder / ".lock"):  # A node's workers share the folder.
                if not (whole := folder / ".unpacked").exists():
                    zipfile.ZipFile(io.BytesIO(files)).extractall(folder)
                    whole.touch()
            os.chdir(folder)
        cloudpickle.loads(entrance)()
        return [cloudpickle.loads(job)()]

    return run
