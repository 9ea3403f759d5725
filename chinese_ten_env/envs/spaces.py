"""Observations and actions as Gymnasium describes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from ..core.cards import DECK_SIZE
from ..engine.layout import FIELDS, OBSERVATION_FIELDS, Field


def _box(fields: Sequence[Field]) -> spaces.Box[Any]:
    high = np.repeat([field.high for field in fields], [field.size for field in fields])
    return spaces.Box(np.zeros(len(high), np.uint8), high.astype(np.uint8), dtype=np.uint8)


def observation_space() -> spaces.Box[Any]:
    return _box(OBSERVATION_FIELDS)


def state_space() -> spaces.Box[Any]:
    return _box(FIELDS)


def action_space() -> spaces.Discrete[Any]:
    return spaces.Discrete(DECK_SIZE)
