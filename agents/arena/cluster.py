"""Running jobs on a Ray cluster that is already up, whose nodes share no disk with this machine."""

import io
import logging
import os
import pickle
import shutil
import socket
import sys
import tempfile
import uuid
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import brief

from ..evaluation.entrants import Entrant
from ..evaluation.workers import RemoteWorkers, WorkerDied
from ..extras import require_extra
from ..players.specs import parse_spec
from ..user_code.copies import Imported, Live, import_code

MAX_BYTES = 500 * 10**6
_CONNECT_SECONDS, _TIDY_SECONDS = 5, 10
# Jobs that wait for a CPU are what makes an autoscaling cluster grow.
_JOBS_FOR_EACH_CPU, _FEWEST_JOBS = 3, 16


class Bundle:
    """The files to send to the nodes. With a user's code go its folder and the working folder.

    They keep their places relative to the working folder, so relative paths still hold.
    """

    def __init__(self) -> None:
        self._home = Path.cwd().resolve()
        self._files: dict[Path, int] = {}
        self._populations: dict[Path, dict[str, Any]] = {}
        self._import_roots: list[Path] = []

    def add_entrant(self, entrant: Entrant) -> Entrant:
        """Pack an entrant's code, and return it as a worker can use it. Its weights are in it."""
        members = tuple((share, self.add_entrant(each)) for share, each in entrant.members)
        if original := entrant.original:
            self._add_code(original)
        if isinstance(original, Imported):
            original = replace(original, folder=self.relative(original.folder))
        return replace(entrant, original=original, members=members)

    def add_object(self, value: Any) -> Any:
        """Pack the code that a worker needs to unpickle it."""
        self._add_code(Live(value).frozen())
        return value

    def add_spec(self, text: str) -> str:
        """Pack what a spec in a config needs, and return that spec as a worker can use it."""
        spec = parse_spec(text)
        if spec.members:
            agents = [self.add_spec(str(member.text)) for _, member in spec.members]
            file = Path(f"population-{len(self._populations)}", Path(str(spec.path)).name)
            shares = [share for share, _ in spec.members]
            self._populations[self._home / file] = {"agents": agents, "weights": shares}
            return self.relative(file)
        if spec.code:
            self._add_code(import_code(spec.code).original)
        if (weights := spec.weights_file) and spec.stored:
            data = spec.stored.tensors if weights.suffix.lower() == ".onnx" else ()
            for file in (weights, *map(weights.with_name, data)):
                self._files[Path(os.path.abspath(file))] = file.stat().st_size
        return str(spec.with_paths(self.relative).text)

    def relative(self, path: str | Path) -> str:
        # With "./", a file called greedy is still a file.
        return os.path.join(os.curdir, os.path.relpath(path, self._home))

    def zipped(self) -> bytes | None:
        if not (self._files or self._populations):
            return None
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", strict_timestamps=False) as archive:
            archive.mkdir(_archive_path(self._home))
            for file in self._files.keys() - self._populations.keys():
                archive.write(file, _archive_path(file))
            for file, listed in self._populations.items():
                import tomli_w

                archive.writestr(_archive_path(file), tomli_w.dumps(listed))
        return content.getvalue()

    def places(self) -> tuple[str, list[str]]:
        """Where the archive has the working folder, and the folders to import from."""
        return _archive_path(self._home), [_archive_path(root) for root in self._import_roots]

    def _add_folder(self, top: Path) -> None:
        size = sum(self._files.values())
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = [name for name in subfolders if _is_sent(Path(folder, name))]
            for file in (Path(folder, name) for name in names):
                if file not in self._files and _is_sent(file) and file.is_file():
                    self._files[file] = file.stat().st_size
                    size += self._files[file]
                if size > MAX_BYTES:
                    raise InputError(
                        f"With {top}, the files to send exceed {MAX_BYTES // 10**6} MB. Work in a "
                        "smaller folder, and put large data on every node at an absolute path."
                    )

    def _add_code(self, original: Imported | Live) -> None:
        if original.root and (root := Path(original.root)) not in self._import_roots:
            self._import_roots.append(root)
            self._add_folder(root)
            self._add_folder(self._home)


def _is_sent(path: Path) -> bool:
    """All but hidden files, caches and virtual environments."""
    is_environment = any(os.path.exists(path / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return not (path.name.startswith(".") or path.name == "__pycache__" or is_environment)


def _archive_path(path: Path) -> str:
    return path.relative_to(path.anchor).as_posix()


class Cluster(RemoteWorkers):
    """Workers on Ray. If this program is connected already, that connection is used and kept."""

    def __init__(self, address: str, bundle: Bundle) -> None:
        require_extra("ray", "Running on Ray")
        self._address, self._bundle = address, bundle
        self._name = f"chinese-ten-{uuid.uuid4().hex}"
        # Ray reads this when it is imported. Under `uv run` it would otherwise upload the working
        # folder, and build the workers' environment from it.
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")

    def __enter__(self) -> Self:
        import ray

        files, self._owns_connection = self._bundle.zipped(), not ray.is_initialized()
        if self._owns_connection:
            _connect(self._address)
        # Unlike a working_dir, a Ray object lasts while we hold it. PickleBuffer avoids a copy.
        self._files = ray.put(pickle.PickleBuffer(files)) if files else None
        resources = ray.cluster_resources()
        super().__init__(max(_JOBS_FOR_EACH_CPU * int(resources.get("CPU", 0)), _FEWEST_JOBS))
        self._has_gpus = bool(resources.get("GPU"))
        # A variable of its own gives this call fresh workers, without an earlier call's modules.
        environment = {"env_vars": {"CHINESE_TEN_FOLDER": self._name}}
        # Ray would try again without limit whenever its memory monitor has killed a task.
        self._remote = partial(ray.remote, max_retries=0, runtime_env=environment)
        self._task = self._remote(num_cpus=1)(_runner(*self._bundle.places()))
        return self

    def __exit__(self, *_: object) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

        self._is_closed = True
        super().__exit__()
        if self._files:
            name, self._files = self._name, None
            remove = self._remote(num_cpus=0)(
                lambda: shutil.rmtree(Path(tempfile.gettempdir(), name), ignore_errors=True)
            )
            nodes = [OnNode(node["NodeID"], soft=False) for node in ray.nodes() if node["Alive"]]
            tasks = [remove.options(scheduling_strategy=node).remote() for node in nodes]
            ray.wait(tasks, num_returns=len(tasks), timeout=_TIDY_SECONDS)
        if self._owns_connection:
            ray.shutdown()

    def _attempt(self, job: object, pickled: bytes) -> Any:
        import ray
        from ray.exceptions import RayError, RayTaskError

        gpus = int(self._has_gpus and getattr(job, "wants_gpu", False))
        task = self._task.options(num_gpus=gpus).remote(self._files, pickled, gpus)
        while not ray.wait([task], timeout=0.5)[0]:
            if self._is_closed:
                ray.cancel(task, force=True)
                with suppress(RayError):  # Ray prints the error of a task that nobody fetches.
                    ray.get(task, timeout=_TIDY_SECONDS)
                raise WorkerDied
        try:
            answer = ray.get(task)
        except RayTaskError as error:
            raise error.cause from None
        except RayError as error:
            raise WorkerDied from error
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


def _runner(home: str, import_roots: list[str]) -> Callable[..., Any]:
    """The task that runs a job. It returns [result], or an error's message as text.

    An inner function is pickled by value, so it can answer on a node that lacks this package.
    """
    release = metadata.version("chinese-ten")

    def run(files: Any, job: bytes, gpus: int) -> Any:
        found = next((each.version for each in metadata.distributions(name="chinese-ten")), "none")
        if found != release:
            return f"Every Ray node needs chinese-ten {release}, and one has {found}. Install it."
        if not gpus:  # Ray leaves the GPUs visible to a task that has asked for none.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        if files is not None:
            from filelock import FileLock

            folder = Path(tempfile.gettempdir(), os.environ["CHINESE_TEN_FOLDER"])
            folder.mkdir(0o700, exist_ok=True)
            with FileLock(folder / ".lock"):  # A node's workers share the folder.
                if not (marker := folder / ".unpacked").exists():
                    zipfile.ZipFile(io.BytesIO(files)).extractall(folder)
                    marker.touch()
            roots = [str(folder / root) for root in import_roots]
            sys.path[:0] = [root for root in roots if root not in sys.path]
            os.chdir(folder / home)
        return [pickle.loads(job)()]

    return run
