"""How many processes train a run, and how they meet: started here, or by torchrun."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import cloudpickle
from torch import distributed

from chinese_ten_env.core.errors import InputError, describe_error
from chinese_ten_env.core.memory import free_memory
from chinese_ten_env.core.threads import usable_cores

from ..evaluation.workers import ONE_THREAD
from ..players.spelling import is_built_in
from .algorithms import learner_class
from .config import MAX_PROCESSES, Config
from .live_agents import LiveAgents
from .team import SECONDS_IN_AN_UPDATE, DistributedTeam, ProcessLost, Team
from .torchrun import TorchrunPlace

_BYTES_PER_PROCESS = 500 * 10**6
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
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
    is_ours = config.learns_by_our_code and all(map(is_built_in, config.opponents.agents))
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
    with tempfile.TemporaryDirectory(prefix="chinese-ten-") as folder, ExitStack() as stack:
        path = str(
            Path(folder, "store")
        )  # A file, since torch's TCP store listens on every network.
        store = distributed.FileStore(path, -1)
        followers = [
            stack.enter_context(_started((os.getpid(), path, rank, size, agents)))
            for rank in range(1, size)
        ]
        while not store.check([f"ready/{rank}" for rank in range(1, size)]):
            if death := _first_death(followers):
                raise ProcessLost(f"{death} It had not started. Try --processes 1.")
            time.sleep(0.02)
        team = DistributedTeam(store, 0, size, 0, loopback=True)
        team.find_death = lambda: _first_death(followers, patience=1)
        try:
            yield team
        finally:
            stack.close()  # First, since closing waits for any exchange that is under way.
            team.close()


def _first_death(followers: Sequence["subprocess.Popen[bytes]"], patience: float = 0) -> str | None:
    """Those that end because another has, end with status 0."""
    deadline = time.monotonic() + patience
    while True:
        for rank, follower in enumerate(followers, start=1):
            if status := follower.poll():
                how = (
                    f"was killed by signal {-status}"
                    if status < 0
                    else f"ended with status {status}"
                )
                return f"Process {rank} of the run's {len(followers) + 1} {how}."
        if time.monotonic() >= deadline:
            return None
        time.sleep(0.02)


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
    try:
        timeout = timedelta(seconds=SECONDS_IN_AN_UPDATE)
        store = next(distributed.rendezvous("env://", timeout=timeout))[0]
    except (RuntimeError, ValueError):
        raise ProcessLost(
            f"The run's first machine does not answer at {place.address}. "
            "Check torchrun's --master-addr and --master-port."
        ) from None
    # The store outlives a restart, and a script may train several runs.
    prefix = f"chinese-ten/{place.restarts}/{next(_runs_under_torchrun)}"
    loopback = place.is_one_machine or place.address in _LOOPBACK
    store = distributed.PrefixStore(prefix, store)
    with reporting(
        DistributedTeam(store, place.rank, place.size, place.local_rank, loopback)
    ) as team:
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
