"""Refusing a batch that can't fit, before anything is allocated."""

from pathlib import Path

from ..engine.state import STATE
from .cards import DECK_SIZE
from .errors import InputError, whole_number
from .observations import OBSERVATION_SIZE

# A caller usually still holds one set of observations while the next is written.
BYTES_PER_GAME = STATE.itemsize + 2 * (OBSERVATION_SIZE + DECK_SIZE) + 128
_ALWAYS_FITS = 50_000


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
