"""Refusing a batch that can't fit, before anything is allocated."""

from pathlib import Path

from ..engine.state import STATE
from .cards import DECK_SIZE
from .errors import InputError, whole_number
from .observations import OBSERVATION_SIZE

# A caller usually still holds one set of observations while the next is written.
BYTES_PER_GAME = STATE.itemsize + 2 * (OBSERVATION_SIZE + DECK_SIZE) + 128
_ALWAYS_FITS = 50_000


def checked_size(name: str, size: int) -> int:
    """`size`, if a batch of that many games fits in the free memory."""
    size = whole_number(name, size, 1)
    if size > _ALWAYS_FITS and size * BYTES_PER_GAME > (free := free_memory()):
        raise InputError(
            f"{size:,} games need {size * BYTES_PER_GAME // 10**6:,} MB, and {free // 10**6:,} MB "
            f"is free. Use at most {free // BYTES_PER_GAME:,}."
        )
    return size


def free_memory() -> int:
    import psutil

    free: int = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free = min(free, max(limit - process.memory_info().vms, 0))
    try:  # A container may be allowed less than its host has.
        return min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return free
