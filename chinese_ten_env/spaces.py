"""The observation as Gymnasium describes it, and by the names of its parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from .cards import DECK_SIZE
from .engine.layout import FIELDS, OBSERVATION_FIELDS, OBSERVATION_SIZE, STATE_SIZE, Field
from .errors import InputError

MALFORMED = "This is not an observation of ChineseTen-v0. Pass it as the environment gave it."


def _box(fields: Sequence[Field]) -> spaces.Box[Any]:
    high = np.repeat([field.high for field in fields], [field.size for field in fields])
    return spaces.Box(np.zeros(len(high), np.uint8), high.astype(np.uint8), dtype=np.uint8)


def observation_space() -> spaces.Box[Any]:
    return _box(OBSERVATION_FIELDS)


def state_space() -> spaces.Box[Any]:
    return _box(FIELDS)


def action_space() -> spaces.Discrete[Any]:
    return spaces.Discrete(DECK_SIZE)


def observation_array(observations: Any, dimensions: int) -> NDArray[np.uint8]:
    """One observation (1 dimension) or a batch (2) as the kernels take it."""
    if isinstance(observations, dict) and "observation" in observations:
        observations = observations["observation"]
    try:
        array = np.asarray(observations)
    except (ValueError, TypeError):
        raise InputError(MALFORMED) from None
    numeric = array.dtype.kind in "iuf"
    if not numeric or array.ndim != dimensions or array.shape[-1] != OBSERVATION_SIZE:
        shape = f"(rows, {OBSERVATION_SIZE})" if dimensions == 2 else f"({OBSERVATION_SIZE},)"
        raise InputError(f"Expected observations of shape {shape}, not {array.shape}.")
    if array.dtype == np.uint8:
        return np.ascontiguousarray(array)
    with np.errstate(invalid="ignore"):
        as_bytes = np.ascontiguousarray(array, np.uint8)
    if (as_bytes != array).any():  # Scaled or normalised, most likely.
        raise InputError(MALFORMED)
    return as_bytes


def observation_fields(observations: Any) -> dict[str, Any]:
    """Named views into observations or states: an array or tensor with any leading shape."""
    shape = getattr(observations, "shape", ())
    size = shape[-1] if shape else 0
    if size not in (OBSERVATION_SIZE, STATE_SIZE):
        raise InputError(MALFORMED)
    return {
        field.name: observations[..., field.start : field.start + field.size].reshape(
            *observations.shape[:-1], *field.shape
        )
        for field in FIELDS
        if field.start < size
    }
