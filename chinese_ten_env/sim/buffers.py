"""The arrays that a batch's calls fill: new ones, or a caller's, checked."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..core.cards import DECK_SIZE
from ..core.errors import InputError
from ..engine.layout import OBSERVATION_SIZE

Layout = tuple[str, tuple[int, ...], np.dtype[Any]]
"""An array's name, shape and type."""


@lru_cache(maxsize=16)
def seen_layouts(rows: int) -> tuple[Layout, Layout]:
    return ("observations", (rows, OBSERVATION_SIZE), np.dtype(np.uint8)), (
        "masks",
        (rows, DECK_SIZE),
        np.dtype(np.int8),
    )


@lru_cache(maxsize=16)
def result_layouts(rows: int, players: int) -> tuple[Layout, Layout]:
    return ("rewards", (rows, players), np.dtype(np.float64)), ("done", (rows,), np.dtype(np.bool_))


def buffers(layouts: Sequence[Layout], out: Any) -> tuple[Any, ...]:
    if out is None:
        return tuple(np.empty(shape, kind) for _, shape, kind in layouts)
    if not isinstance(out, (tuple, list)) or len(out) != len(layouts):
        names = ", ".join(name for name, _, _ in layouts)
        raise InputError(f"out must be the arrays ({names}), as an earlier call returned them.")
    for array, (name, shape, kind) in zip(out, layouts, strict=True):
        fits = isinstance(array, np.ndarray) and array.shape == shape and array.dtype == kind
        if not (fits and array.flags.carray):
            raise InputError(
                f"In out, {name} must be a writable, contiguous array of {kind} with "
                f"shape {shape}. Pass what an earlier call returned."
            )
    return tuple(out)
