"""The processes that train one run. Process 0 leads: only it measures, saves and keeps time."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array

# A process that dies is noticed at once. These are for a machine that falls silent.
SECONDS_IN_AN_UPDATE = 600
SECONDS_BETWEEN_UPDATES = 24 * 3600  # The leader may be in a long evaluation.

_FAILURE = "failure"


class ProcessLost(InputError):
    """Another process of the run failed or died."""


class Team:
    """One process alone."""

    rank, size = 0, 1

    def total(self, tensor: Tensor, patience: float = SECONDS_IN_AN_UPDATE) -> Tensor:
        """`tensor`, summed in place over the processes."""
        return tensor

    def shared(self, content: bytes) -> bytes:
        """What the leader gave."""
        return content

    def own_gpu(self) -> str:
        return "cuda"

    def mean(self, numbers: Sequence[float] | Array) -> Array:
        return self.total(torch.tensor(numbers, dtype=torch.float64)).numpy() / self.size

    def average_gradients(self, parameters: Iterable[Tensor]) -> Tensor:
        """Make the gradients views of one tensor, their mean over the processes, and return it."""
        pairs = [(each, each.grad) for each in parameters if each.grad is not None]
        whole = self.total(torch.cat([gradient.reshape(-1) for _, gradient in pairs]))
        parts = whole.div_(self.size).split([gradient.numel() for _, gradient in pairs])
        for (parameter, _), part in zip(pairs, parts, strict=True):
            parameter.grad = part.view(parameter.shape)
        return whole

    def next_update(self, progress: float, stop: bool) -> float | None:
        """The leader's `progress`, or None if any process would stop."""
        votes = torch.tensor([progress * (self.rank == 0), stop], dtype=torch.float64)
        progress, stops = self.total(votes, SECONDS_BETWEEN_UPDATES).tolist()
        return None if stops else progress


class DistributedTeam(Team):
    """It has groups of its own, so that a program's default group, or another run's, is safe."""

    def __init__(self, store: Any, rank: int, size: int, local_rank: int, loopback: bool) -> None:
        self._store, self.rank, self.size, self._local_rank = store, rank, size, local_rank
        self._nccl: Any = None
        self.find_death: Callable[[], str | None] = lambda: None
        try:
            with ThreadPoolExecutor(1) as thread:
                self._gloo = thread.submit(self._connect, loopback).result()
        except RuntimeError as error:
            cause = str(error).splitlines()[0].rpartition("] ")[2]
            raise ProcessLost(
                f"The run's processes can't reach each other: {cause} "
                "Name their network with GLOO_SOCKET_IFNAME, or use --processes 1."
            ) from None

    def _connect(self, loopback: bool) -> Any:
        # Gloo's threads take this policy on. Otherwise one of them interrupts another that holds
        # its lock, and spins on the lock for milliseconds.
        with suppress(AttributeError, OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        gloo: Any = distributed.ProcessGroupGloo
        place, timeout = (
            (self._store, self.rank, self.size),
            timedelta(seconds=SECONDS_IN_AN_UPDATE),
        )
        if not loopback:
            return gloo(*place, timeout)
        options = gloo._Options()  # The public way to loopback is a variable for the whole process.
        options._devices, options._timeout = [gloo.create_device(hostname="127.0.0.1")], timeout
        return gloo(*place, options)

    def total(self, tensor: Tensor, patience: float = SECONDS_IN_AN_UPDATE) -> Tensor:
        if tensor.is_cuda and self._nccl:
            self._nccl.allreduce([tensor]).wait()
            return tensor
        options, on_cpu = distributed.AllreduceOptions(), tensor.cpu()
        options.timeout = timedelta(seconds=patience)
        self._wait(self._gloo.allreduce([on_cpu], options))
        return tensor.copy_(on_cpu)

    def shared(self, content: bytes) -> bytes:
        length = torch.tensor([len(content) * (self.rank == 0)])
        buffer = np.zeros(int(self.total(length, SECONDS_BETWEEN_UPDATES)), np.uint8)
        if self.rank == 0:
            buffer[:] = np.frombuffer(content, np.uint8)
        self._wait(self._gloo.broadcast([torch.from_numpy(buffer)]))
        return buffer.tobytes()

    def own_gpu(self) -> str:
        if self._local_rank >= (count := torch.cuda.device_count()):
            raise InputError(f"Each process needs a GPU, and this machine has {count}. Use fewer.")
        torch.cuda.set_device(self._local_rank)
        if distributed.is_nccl_available():
            store = distributed.PrefixStore("nccl", self._store)
            nccl: Any = distributed.ProcessGroupNCCL
            self._nccl = nccl(store, self.rank, self.size, nccl.Options())
        return f"cuda:{self._local_rank}"

    def report(self, reason: str) -> None:
        """Leave word of why this process is going. The first word stays."""
        with suppress(RuntimeError):
            self._store.compare_set(_FAILURE, "", f"Process {self.rank} failed. {reason}")

    def close(self) -> None:
        self._gloo = self._nccl = None

    def _wait(self, work: Any) -> None:
        while True:  # A second at a time, since Ctrl-C is not heard meanwhile.
            finished = work.is_completed()
            try:
                work.wait(timedelta(seconds=1))
                return
            except RuntimeError:
                if finished:
                    raise ProcessLost(self._why_lost()) from None

    def _why_lost(self) -> str:
        with suppress(RuntimeError):
            if self._store.check([_FAILURE]):
                return str(self._store.get(_FAILURE).decode())
        return (
            self.find_death()
            or f"One of the run's {self.size} processes has died, or can't be reached."
        )
