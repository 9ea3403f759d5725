"""Observations as arrays: checking them, and naming their parts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.calls import first_empty_mask
from ..engine.layout import FIELDS, STATE_SIZE
from ..engine.layout import OBSERVATION_SIZE as OBSERVATION_SIZE
from ..engine.layout import OBSERVATION_VERSION as OBSERVATION_VERSION
from ..engine.state import Array as Array
from .cards import DECK_SIZE
from .errors import InputError

MALFORMED = "This is not an observation of ChineseTen-v0. Pass it as the environment gave it."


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


def mask_array(masks: Any, rows: int) -> NDArray[np.int8]:
    """The masks of players who are to move, as the kernels take them."""
    masks = np.asarray(masks)
    if masks.shape != (rows, DECK_SIZE):
        raise InputError(f"Expected masks of shape ({rows}, {DECK_SIZE}), not {masks.shape}.")
    masks = np.ascontiguousarray(masks if masks.dtype == np.int8 else masks != 0, np.int8)
    if (row := first_empty_mask(masks)) >= 0:
        raise InputError(f"Row {row} has no legal card. Ask only for the player to move.")
    return masks


def refuse_malformed(row: int) -> None:
    """Raise for what a kernel returned: the first malformed row, or -1 for none."""
    if row >= 0:
        raise InputError(f"Row {row}: {MALFORMED}")
