"""How many processes train a run, and how they meet: started here, or by torchrun."""

import itertools
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import cloudpickle
import psutil
from torch import distributed

from chinese_ten_env.core.errors import InputError, describe_error
from chinese_ten_env.core.machine import free_memory, usable_cores

from ..evaluation.workers import ONE_THREAD
from ..players.specs import is_built_in
from .algorithms import learner_class
from .config import MAX_PROCESSES, Config
from .live_agents import LiveAgents
from .team import SECONDS_IN_AN_UPDATE, DistributedTeam, ProcessLost, Team, Watch
from .torchrun import TorchrunPlace

_BYTES_PER_PROCESS = 500 * 10**6
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HALTED = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
_runs_under_torchrun = itertools.count()


def process_count(config: Config) -> int:
    """Unasked, only our own code is run twice, and a run by steps is the same on any machine."""
    room = 1 + free_memory() // _BYTES_PER_PROCESS
    if config.processes != "auto":
        if config.processes > room:
            raise InputError(
                f"Each process needs {_BYTES_PER_PROCESS // 10**6} MB, and there is room for "
                f"{room}. Lower --processes."
            )
        return config.processes
    is_ours = not config.runs_users_code and all(map(is_built_in, config.opponents.agents))
    on_cores = (config.device.lower(), config.threads, config.clock) == ("cpu", 1, "wall")
    if (
        config.minutes
        and is_ours
        and on_cores
        and _can_share(config)
        and distributed.is_available()
    ):
        return min(usable_cores(physical=True), max(room // 2, 1), MAX_PROCESSES)
    return 1


def _can_share(config: Config) -> bool:
    kind = learner_class(config.algorithm)
    return getattr(kind, "state_is_shared", not hasattr(kind, "state"))


def require_shareable(config: Config) -> None:
    if not _can_share(config):
        raise InputError(
            f"{config.algorithm} keeps a memory of its own games, so it trains in one process. "
            "Use --processes 1."
        )


@contextmanager
def local_team(config: Config, live: LiveAgents) -> Iterator[Team]:
    """This process as the leader of new ones, which never outlive it."""
    if (size := process_count(config)) == 1:
        yield Team()
        return
    require_shareable(config)
    agents = live.pickled(config.opponents.agents)
    temporary = tempfile.TemporaryDirectory(prefix="chinese-ten-", ignore_cleanup_errors=True)
    with temporary as folder, ExitStack() as stack:
        path = str(Path(folder, "store"))  # A file: torch's TCP store listens on every network.
        store = distributed.FileStore(path, -1)
        followers = [
            stack.enter_context(_started((os.getpid(), path, rank, size, agents)))
            for rank in range(1, size)
        ]
        team = DistributedTeam(store, 0, size, 0, True, Children(followers))
        with closing(team), stack.pop_all():  # Killing them first ends any exchange.
            yield team


class Children(Watch):
    """The system knows how they are, however busy. They wait for a leader that is suspended."""

    def __init__(self, followers: Sequence["subprocess.Popen[bytes]"]) -> None:
        self._followers = dict(enumerate(followers, start=1))

    def death(self) -> str | None:
        ended = {
            r: each.returncode for r, each in self._followers.items() if each.poll() is not None
        }
        if not ended:
            return None
        rank = max(
            ended, key=lambda r: ended[r] != 0
        )  # 0 is for those that end because another has.
        status = ended[rank]
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        return f"Process {rank} of the run's {len(self._followers) + 1} {how}."

    def silent(self) -> list[int]:
        return [rank for rank, each in self._followers.items() if _is_halted(each.pid)]


def _is_halted(pid: int) -> bool:
    """By a signal or a debugger."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        # On Windows a virtual environment's Python is a launcher, with the real one as its child.
        family = [process, *process.children()] if psutil.WINDOWS else [process]
        return any(each.status() in _HALTED for each in family)
    return False


class Heartbeats(Watch):
    """Each follower counts up in a store that the leader serves. An answer is the leader's beat.

    The store's thread needs no GIL, so it answers whatever the leader's callback is doing.
    """

    def __init__(self, meeting: Any, place: TorchrunPlace, loopback: bool) -> None:
        self._place, self._closed = place, threading.Event()
        self._beats: dict[int, int] = {}
        self._answers, self._death = 0, ""
        self._thread = threading.Thread(target=self._beat, daemon=True)
        host = "127.0.0.1" if loopback or not place.rank else place.address
        if place.rank:
            self._store: Any = distributed.TCPStore(host, int(meeting.get("heartbeats")))
            self._thread.start()
            return
        # Windows has no libuv. Left to itself, the store listens on every network.
        options: dict[str, Any] = {"port": 0, "wait_for_workers": False, "use_libuv": False}
        if loopback:
            listener = socket.create_server((host, 0))
            options |= {"port": listener.getsockname()[1], "master_listen_fd": listener.detach()}
        self._store = distributed.TCPStore(host, is_master=True, **options)
        meeting.set("heartbeats", str(self._store.port))

    def _beat(self) -> None:
        try:
            while not self._closed.is_set():
                self._answers = self._store.add(str(self._place.rank), 1)
                self._closed.wait(0.3)
        except RuntimeError:
            self._death = f"Process 0 of the run's {self._place.size} has died or given up."

    def death(self) -> str | None:
        return self._death or None

    def silent(self) -> list[int]:
        before, followers = self._beats, range(1, self._place.size)
        if self._place.rank:
            self._beats = {0: self._answers}
        else:
            self._beats = {rank: self._store.add(str(rank), 0) for rank in followers}
        # One that has never beaten is still starting.
        return [rank for rank, beats in self._beats.items() if 0 < beats == before.get(rank)]

    def close(self) -> None:
        self._closed.set()
        if self._place.rank:
            self._thread.join(1)  # It may be waiting for a silent leader.
        else:
            time.sleep(
                1
            )  # For the followers to leave: torch logs a stack for a store that is gone.
            self._store = None


@contextmanager
def _started(orders: tuple[Any, ...]) -> Iterator["subprocess.Popen[bytes]"]:
    # Not multiprocessing, which would run the user's script again. In a session of its own it is
    # not sent Ctrl-C.
    paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.follower"],
        stdin=subprocess.PIPE,
        env=os.environ | ONE_THREAD | {"PYTHONPATH": paths},
        start_new_session=True,
    )
    assert process.stdin
    try:
        with suppress(OSError):  # It has died, which the caller finds out.
            cloudpickle.dump(orders, process.stdin)
            process.stdin.flush()
        yield process
    finally:
        process.kill()
        process.wait()
        with suppress(OSError):
            process.stdin.close()


@contextmanager
def torchrun_team(place: TorchrunPlace) -> Iterator[DistributedTeam]:
    # The store outlives a restart, and a script may train several runs.
    prefix = f"chinese-ten/{place.restarts}/{next(_runs_under_torchrun)}"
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
    seat = place.rank, place.size, place.local_rank
    with closing(watch), reporting(DistributedTeam(store, *seat, loopback, watch)) as team:
        yield team


@contextmanager
def reporting(team: DistributedTeam) -> Iterator[DistributedTeam]:
    """Tell the others why this process fails, before they miss it."""
    try:
        yield team
    except (Exception, SystemExit) as error:
        if not isinstance(error, ProcessLost):
            team.report(
                str(error) if isinstance(error, InputError) else f"{describe_error(error)}."
            )
        raise
    finally:
        team.close()
