"""Random numbers by counter (SplitMix64), the same on every machine and in every thread."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .jit import allocating_kernel, inline_kernel

KEY_BITS = 62

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_KEY_MASK = np.uint64((1 << KEY_BITS) - 1)


@inline_kernel
def draw(key: Any, index: int) -> Any:
    """Number `index` of the stream that starts at `key`: 64 random bits."""
    bits = np.uint64(key) + np.uint64(index + 1) * _STRIDE
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline_kernel
def draw_below(key: Any, index: int, limit: int) -> Any:
    """A whole number from 0 to `limit` - 1, uniform to one part in 2**46 for a deck."""
    return np.int64(((draw(key, index) >> np.uint64(12)) * np.uint64(limit)) >> np.uint64(52))


@inline_kernel
def draw_fraction(key: Any, index: int) -> Any:
    """A number in [0, 1)."""
    return np.int64(draw(key, index) >> np.uint64(11)) * 2.0**-53


@inline_kernel
def next_key(key: Any) -> Any:
    """The key of the following deal. It repeats after 2**62 deals, and stays in its pool."""
    return (key & ~_KEY_MASK) | ((key + _STRIDE) & _KEY_MASK)


@allocating_kernel
def mix_all(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    mixed = np.empty(len(keys), np.uint64)
    for row in range(len(keys)):
        mixed[row] = draw(keys[row], 0)
    return mixed
