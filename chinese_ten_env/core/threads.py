"""Sharing a big batch among threads. Kernels release the GIL, and each row stands alone."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

from ..engine.state import Array

# Waking a thread costs about as much as stepping a thousand games.
ROWS_WORTH_A_THREAD = 4096


def usable_cores(physical: bool = False) -> int:
    """Within this process's affinity and its container's quota. `physical` skips hyperthreads."""
    import loky
    import psutil

    cores: int = loky.cpu_count()
    return min(cores, psutil.cpu_count(logical=False) or cores) if physical else cores


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix="chinese-ten")


def run_split(
    kernel: Callable[..., Any],
    shared: Sequence[Any],
    by_row: Sequence[Array],
    threads: int,
    rows_worth_a_thread: int = ROWS_WORTH_A_THREAD,
) -> None:
    """`kernel(*shared, *by_row)`, with the rows divided among up to `threads` threads."""
    rows = len(by_row[0])
    parts = min(threads, rows // rows_worth_a_thread)
    if parts <= 1:
        kernel(*shared, *by_row)
        return
    bounds = pairwise(rows * part // parts for part in range(parts + 1))
    own, *others = ([array[start:stop] for array in by_row] for start, stop in bounds)
    running = [_pool(os.getpid()).submit(kernel, *shared, *arrays) for arrays in others]
    try:
        kernel(*shared, *own)
    finally:
        for future in running:
            future.result()
