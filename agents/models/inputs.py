"""The three forms in which a user's network or an ONNX graph can read a position."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array

from .features import rank_features
from .tokens import TOKEN_FIELDS, TOKENS, history_tokens

OBSERVATIONS, FEATURES, HISTORY = READABLE = "observations", "rank_features", "history_tokens"
SHAPES = (
    f"{OBSERVATIONS} [rows, {OBSERVATION_SIZE}], {FEATURES} [rows, {RANKS}, features] "
    f"and {HISTORY} [rows, {TOKENS}, {len(TOKEN_FIELDS)}]"
)


def input_of_shape(shape: Sequence[Any]) -> str | None:
    """Which of them has this shape, if any."""
    by_shape = {(OBSERVATION_SIZE,): OBSERVATIONS, (TOKENS, len(TOKEN_FIELDS)): HISTORY}
    return FEATURES if list(shape[1:-1]) == [RANKS] else by_shape.get(tuple(shape[1:]))


def input_array(name: str, observations: Array, standing: bool, history: bool) -> Array:
    """As a torch module takes it: tokens as integers, and the others as floats."""
    if name == HISTORY:
        return history_tokens(observations)
    array = rank_features(observations, standing, history) if name == FEATURES else observations
    return array.astype(np.float32)
