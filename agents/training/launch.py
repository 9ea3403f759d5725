"""How many processes train a run, and how they meet: started here, or by torchrun."""

import itertools
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import psutil
from torch import distributed

from chinese_ten_env.core.cards import RANKS
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.machine import free_memory, usable_cores

from ..evaluation.workers import ONE_THREAD, become_helper_of
from ..players.specs import is_built_in
from ..user_code.copies import dumps
from .algorithms import learner_class
from .config import MAX_PROCESSES, Config
from .team import SECONDS_IN_AN_UPDATE, DistributedTeam, ProcessLost, Team, Watch

_BYTES_PER_FOLLOWER = 500 * 10**6
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_runs_under_torchrun = itertools.count()


def can_share(config: Config) -> bool:
    """Whether its learner can train in several processes."""
    kind = learner_class(config.algorithm, config.live)
    return getattr(kind, "state_is_shared", not hasattr(kind, "state"))


def process_count(config: Config) -> int:
    """For this machine. Refuses a config that does not fit in its memory.

    "auto" never runs a user's code twice, and keeps a run by steps the same on every machine.
    """
    each, free = _bytes_of_tensors(config), free_memory()
    room = (free + _BYTES_PER_FOLLOWER) // (each + _BYTES_PER_FOLLOWER)
    count = config.processes
    if count == "auto":
        is_ours = not config.users_code and all(map(is_built_in, config.opponents.agents))
        on_cores = (config.device.lower(), config.threads, config.clock) == ("cpu", 1, "wall")
        count = 1
        if (
            config.minutes
            and is_ours
            and on_cores
            and can_share(config)
            and distributed.is_available()
        ):
            count = min(usable_cores(physical=True), max(room // 2, 1), MAX_PROCESSES)
    if count > room:
        needed = count * (each + _BYTES_PER_FOLLOWER) - _BYTES_PER_FOLLOWER
        raise InputError(
            f"This run needs over {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is "
            "free. Lower processes, batch_size, opponents.pool_size or the network's size."
        )
    return count


def _bytes_of_tensors(config: Config) -> int:
    """A low estimate for a rank network on a CPU: a batch's activations, and the pool's weights."""
    width, depth, opponents = config.network.width, config.network.depth, config.opponents
    batch = config.learner.get("batch_size", 0) * len(RANKS) * width * (depth + 1)
    pool = bool(opponents.pool) * opponents.pool_size * 3 * depth * width**2
    return 8 * (batch + pool) * (config.network.kind == "ranks" and config.device.lower() == "cpu")


@contextmanager
def local_team(size: int, work: Callable[[Team], object]) -> Iterator[Team]:
    """This process as the leader of `size` - 1 new ones, which do `work` and never outlive it."""
    if size == 1:
        yield Team()
        return
    try:
        pickled = dumps(work)
    except Exception as error:
        raise InputError(
            f"A Python object in the config can't be sent to another process: {error}. "
            "Give it as file.py:name, or use one process."
        ) from error
    temporary = tempfile.TemporaryDirectory(prefix="chinese-ten-", ignore_cleanup_errors=True)
    with temporary as folder, ExitStack() as stack:
        path = str(Path(folder, "store"))  # A file, as torch's TCP store listens on every network.
        store = distributed.FileStore(path, -1)
        followers = {
            rank: stack.enter_context(_follower(os.getpid(), path, rank, size, pickled))
            for rank in range(1, size)
        }
        team = DistributedTeam(store, 0, size, 0, True, _Children(followers))
        with closing(team), stack.pop_all():  # Killing the followers first ends any exchange.
            yield team


@contextmanager
def _follower(*arguments: Any) -> Iterator["subprocess.Popen[bytes]"]:
    # multiprocessing would run the user's script again. A new session is not sent Ctrl-C.
    paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as launch; launch._run_follower()"],
        stdin=subprocess.PIPE,
        env=os.environ | ONE_THREAD | {"PYTHONPATH": paths},
        start_new_session=True,
    )
    assert process.stdin
    try:
        with suppress(OSError):  # It has died, which the team will notice.
            cloudpickle.dump(arguments, process.stdin)
            process.stdin.flush()
        yield process
    finally:
        process.kill()
        process.wait()
        with suppress(OSError):
            process.stdin.close()


def _run_follower() -> None:
    leader, path, rank, size, work = cloudpickle.load(sys.stdin.buffer)
    become_helper_of(leader)
    store = distributed.FileStore(path, -1)
    # The leader shows any error. A follower watches nobody, so it waits for a suspended leader.
    with suppress(Exception), DistributedTeam(store, rank, size, rank, True, Watch()) as team:
        cloudpickle.loads(work)(team)
    os._exit(0)


class _Children(Watch):
    """Asks the operating system, which knows a process's state however busy that is."""

    def __init__(self, followers: dict[int, "subprocess.Popen[bytes]"]) -> None:
        self._followers = followers

    def death(self) -> str | None:
        ended = {r: p.returncode for r, p in self._followers.items() if p.poll() is not None}
        if not ended:
            return None
        # A follower that ends only because another has died gives status 0.
        rank, status = max(ended.items(), key=lambda pair: pair[1] != 0)
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        return f"Process {rank} of the run's {len(self._followers) + 1} {how}."

    def silent(self) -> list[int]:
        """Those that a signal or a debugger has stopped."""
        stopped, ranks = {psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP}, []
        for rank, follower in self._followers.items():
            with suppress(psutil.Error):
                process = psutil.Process(follower.pid)
                # On Windows a virtual environment's Python is a launcher, and its child works.
                family = [process, *process.children()] if psutil.WINDOWS else [process]
                ranks += [rank] * any(each.status() in stopped for each in family)
        return ranks


class TorchrunPlace(NamedTuple):
    rank: int
    size: int
    local_rank: int
    is_one_machine: bool
    address: str


def torchrun_place(processes: object = None) -> TorchrunPlace | None:
    """None unless torchrun has started several processes. A call that asks for 1 trains alone."""
    names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
    numbers = [int(text) for name in names if (text := os.environ.get(name, "")).isdecimal()]
    if processes == 1 or len(numbers) < len(names) or "MASTER_ADDR" not in os.environ:
        return None
    rank, size, local_rank, local_size = numbers
    place = TorchrunPlace(rank, size, local_rank, local_size == size, os.environ["MASTER_ADDR"])
    return place if size > 1 else None


@contextmanager
def torchrun_team(place: TorchrunPlace) -> Iterator[Team]:
    # The store outlives a restart, and a script may train several runs.
    restarts = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    prefix = f"chinese-ten/{restarts}/{next(_runs_under_torchrun)}"
    loopback = place.is_one_machine or place.address in _LOOPBACK
    try:
        timeout = timedelta(seconds=SECONDS_IN_AN_UPDATE)
        meeting = next(distributed.rendezvous("env://", timeout=timeout))[0]
        store = distributed.PrefixStore(prefix, meeting)
        watch = Heartbeats(store, place, loopback)
    except (RuntimeError, ValueError):
        raise ProcessLost(
            f"The run's first machine does not answer at {place.address}. "
            "Check torchrun's --master-addr and --master-port."
        ) from None
    with closing(watch), DistributedTeam(store, *place[:3], loopback, watch) as team:
        yield team


class Heartbeats(Watch):
    """Each follower keeps raising a counter in a store that the leader serves.

    A counter that stays put shows a silent follower, and a missing reply a silent leader. The
    store's thread needs no GIL, so it replies whatever the leader's callback is doing.
    """

    def __init__(self, meeting: Any, place: TorchrunPlace, loopback: bool) -> None:
        self._place, self._closed = place, threading.Event()
        self._counts: dict[int, int] = {}
        self._replies, self._death = 0, ""
        host = "127.0.0.1" if loopback or not place.rank else place.address
        if place.rank:
            self._store: Any = distributed.TCPStore(host, int(meeting.get("heartbeats")))
            self._thread = threading.Thread(target=self._beat, daemon=True)
            self._thread.start()
            return
        # Windows has no libuv. Unless it is given a socket, the store listens on every network.
        options: dict[str, Any] = {"port": 0, "wait_for_workers": False, "use_libuv": False}
        if loopback:
            listener = socket.create_server((host, 0))
            options |= {"port": listener.getsockname()[1], "master_listen_fd": listener.detach()}
        self._store = distributed.TCPStore(host, is_master=True, **options)
        meeting.set("heartbeats", str(self._store.port))

    def _beat(self) -> None:
        try:
            while not self._closed.is_set():
                self._replies = self._store.add(str(self._place.rank), 1)
                self._closed.wait(0.3)
        except RuntimeError:
            self._death = f"Process 0 of the run's {self._place.size} has died or given up."

    def death(self) -> str | None:
        return self._death or None

    def silent(self) -> list[int]:
        before, followers = self._counts, range(1, self._place.size)
        if self._place.rank:
            self._counts = {0: self._replies}
        else:
            self._counts = {rank: self._store.add(str(rank), 0) for rank in followers}
        # A process whose count is 0 is still starting.
        return [rank for rank, count in self._counts.items() if 0 < count == before.get(rank)]

    def close(self) -> None:
        self._closed.set()
        if self._place.rank:
            self._thread.join(1)  # It may be waiting for a silent leader.
        else:
            time.sleep(1)  # Let the followers leave: torch logs a stack for a store that is gone.
            self._store = None
