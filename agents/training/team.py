"""The processes that train one run. Process 0 leads: only it measures, saves and keeps time."""

import ctypes
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, distributed

from chinese_ten_env.core.errors import InputError, describe_error
from chinese_ten_env.core.observations import Array

SECONDS_OF_SILENCE = 20
SECONDS_IN_AN_UPDATE = 600
"""How long the leader waits for a process that is alive. Nothing limits a wait for the leader."""

_SECOND, _FOREVER = timedelta(seconds=1), timedelta(days=3650)
_FAILURE = "failure"


class ProcessLost(InputError):
    """Another process of the run failed or died."""


class Watch:
    """Notices lost processes. Gloo itself notices a death only on Linux, and silence nowhere."""

    def death(self) -> str | None:
        """A message, if another process has ended."""
        return None

    def silent(self) -> list[int]:
        """The ranks that have shown no life since the last call."""
        return []


class Team:
    """A team of one process, and the base of `DistributedTeam`."""

    rank, size = 0, 1

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """`tensor`, summed in place over the processes."""
        return tensor

    def broadcast(self, content: bytes) -> bytes:
        """The leader's `content`, in every process."""
        return content

    def own_gpu(self) -> str:
        return "cuda"

    def mean(self, numbers: Sequence[float] | Array) -> Array:
        return self.all_reduce(torch.tensor(numbers, dtype=torch.float64)).numpy() / self.size

    def average_gradients(self, parameters: Iterable[Tensor]) -> Tensor:
        """Make the gradients views of one tensor, their mean over the processes, and return it."""
        pairs = [(each, each.grad) for each in parameters if each.grad is not None]
        whole = self.all_reduce(torch.cat([gradient.reshape(-1) for _, gradient in pairs]))
        parts = whole.div_(self.size).split([gradient.numel() for _, gradient in pairs])
        for (parameter, _), part in zip(pairs, parts, strict=True):
            parameter.grad = part.view(parameter.shape)
        return whole

    def next_update(self, progress: float, stop: bool) -> float | None:
        """The leader's `progress`, or None if any process would stop."""
        votes = torch.tensor([progress * (self.rank == 0), stop], dtype=torch.float64)
        progress, stops = self.all_reduce(votes).tolist()
        return None if stops else progress


class DistributedTeam(Team):
    """It makes its own process groups, and leaves the program's default group alone."""

    def __init__(
        self, store: Any, rank: int, size: int, local_rank: int, loopback: bool, watch: Watch
    ) -> None:
        self._store, self.rank, self.size, self._local_rank = store, rank, size, local_rank
        self._watch = watch
        self._nccl: Any = None
        self._work: Any = None
        group: Future[Any] = Future()
        threading.Thread(target=self._connect, args=(loopback, group), daemon=True).start()
        self._wait(lambda: bool(wait([group], _SECOND.total_seconds()).done))
        if error := group.exception():
            cause = str(error).splitlines()[0].rpartition("] ")[2].rstrip(". ")
            raise ProcessLost(
                f"The run's processes can't reach each other: {cause}. "
                "Name their network with GLOO_SOCKET_IFNAME, or use --processes 1."
            )
        self._gloo = group.result()

    def _connect(self, loopback: bool, group: Future[Any]) -> None:
        # Gloo's threads inherit this policy. Without it, one of them preempts another that holds
        # a lock, and then spins on that lock for milliseconds.
        with suppress(AttributeError, OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        gloo: Any = distributed.ProcessGroupGloo
        timeout = timedelta(seconds=SECONDS_IN_AN_UPDATE)
        options: Any = timeout
        try:
            if loopback and not os.environ.get("GLOO_SOCKET_IFNAME"):
                # Private options, since GLOO_SOCKET_IFNAME would affect the whole process.
                options = gloo._Options()
                options._devices = [gloo.create_device(hostname="127.0.0.1")]
                options._timeout = timeout
            group.set_result(gloo(self._store, self.rank, self.size, options))
        except Exception as error:
            group.set_exception(error)

    def all_reduce(self, tensor: Tensor) -> Tensor:
        if tensor.is_cuda and self._nccl:
            self._nccl.allreduce([tensor]).wait()
            return tensor
        options, on_cpu = distributed.AllreduceOptions(), tensor.cpu()
        options.timeout = _FOREVER  # Gloo's clock would run on while the run is suspended.
        self._work = self._gloo.allreduce([on_cpu], options)
        self._wait(partial(_ends_in_a_second, self._work))
        try:
            self._work.wait()
        except RuntimeError:
            raise self._lost() from None
        return tensor.copy_(on_cpu)

    def broadcast(self, content: bytes) -> bytes:
        length = torch.tensor([len(content) * (self.rank == 0)])
        buffer = np.zeros(int(self.all_reduce(length)), np.uint8)
        if self.rank == 0:
            buffer[:] = np.frombuffer(content, np.uint8)
        return self.all_reduce(torch.from_numpy(buffer)).numpy().tobytes()

    def own_gpu(self) -> str:
        if self._local_rank >= (count := torch.cuda.device_count()):
            raise InputError(f"Each process needs a GPU, and this machine has {count}. Use fewer.")
        torch.cuda.set_device(self._local_rank)
        if distributed.is_nccl_available():
            store = distributed.PrefixStore("nccl", self._store)
            nccl: Any = distributed.ProcessGroupNCCL
            self._nccl = nccl(store, self.rank, self.size, nccl.Options())
        return f"cuda:{self._local_rank}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        """Leave the reason for a failure in the store, before the others miss this process."""
        if isinstance(error, Exception | SystemExit) and not isinstance(error, ProcessLost):
            reason = str(error) if isinstance(error, InputError) else f"{describe_error(error)}."
            with suppress(RuntimeError):  # Only the first reason is kept.
                self._store.compare_set(_FAILURE, "", f"Process {self.rank} failed. {reason}")
        self.close()

    def close(self) -> None:
        if self._work and not _ends_in_a_second(self._work):
            # Never free the group: its destructor would wait for an exchange that may never end.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._gloo))
        self._gloo = self._nccl = self._work = None

    def _wait(self, ends_in_a_second: Callable[[], bool]) -> None:
        """It counts waits of a second, not clock time, so a suspended run is not taken as lost."""
        silences: dict[int, int] = {}
        for seconds in itertools.count(1):
            if ends_in_a_second():
                return
            # A process may end as soon as its part of the last exchange is sent.
            if self._watch.death() and not ends_in_a_second():
                raise self._lost()
            silences = {rank: silences.get(rank, 0) + 1 for rank in self._watch.silent()}
            for rank, silence in silences.items():
                if silence >= SECONDS_OF_SILENCE:
                    raise ProcessLost(
                        f"Process {rank} of the run's {self.size} was silent for {silence} seconds."
                    )
            if self.rank == 0 and seconds >= SECONDS_IN_AN_UPDATE:
                raise ProcessLost(
                    f"One of the run's {self.size} processes was stuck for {seconds} seconds."
                )

    def _lost(self) -> ProcessLost:
        time.sleep(0.5)  # A process's sockets close before the system can say how it ended.
        with suppress(RuntimeError):
            if self._store.check([_FAILURE]):
                return ProcessLost(self._store.get(_FAILURE).decode())
        return ProcessLost(
            self._watch.death()
            or f"One of the run's {self.size} processes has died, or can't be reached."
        )


def _ends_in_a_second(work: Any) -> bool:
    """Whether the exchange succeeds or fails within a second. Ctrl-C must wait that long."""
    with suppress(RuntimeError):
        work.wait(_SECOND)
    return bool(work.is_completed())
