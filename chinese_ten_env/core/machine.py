"""The machine's cores and memory: sharing a batch among threads, and refusing one too large."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..engine.state import STATE, Array
from .cards import DECK_SIZE
from .errors import InputError, whole_number
from .observations import OBSERVATION_SIZE

# Waking a thread costs about as much as stepping a thousand games.
ROWS_WORTH_A_THREAD = 4096
# A caller usually still holds one set of observations while the next is written.
BYTES_PER_GAME = STATE.itemsize + 2 * (OBSERVATION_SIZE + DECK_SIZE) + 128
_ALWAYS_FITS = 50_000


def usable_cores(physical: bool = False) -> int:
    """The cores that affinity and a container's quota allow. `physical` skips hyperthreads."""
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


def free_memory() -> int:
    """In bytes, within a container's limit."""
    import psutil

    free: int = psutil.virtual_memory().available
    try:
        return min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return free


def checked_size(name: str, size: int, itemsize: int = 1) -> int:
    """`size`, if that many games fit in the free memory, with observations of this item size."""
    size = whole_number(name, size, 1)
    # Wider observations are converted from a third set, of bytes.
    each = BYTES_PER_GAME + (itemsize > 1) * (2 * itemsize - 1) * OBSERVATION_SIZE
    if size > _ALWAYS_FITS and size * each > (free := free_memory()):
        raise InputError(
            f"{size:,} games need {size * each // 10**6:,} MB, and {free // 10**6:,} MB "
            f"is free. Use at most {free // each:,}."
        )
    return size
