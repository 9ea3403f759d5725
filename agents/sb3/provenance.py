"""Whether a model saw our plain observations, by the last ones that it keeps even when saved."""

from typing import Any

import gymnasium
import numpy as np

from chinese_ten_env import InputError, View, sample_game
from chinese_ten_env.core.observations import observation_array, observation_fields
from chinese_ten_env.envs import spaces

_ROWS_CHECKED = 16
_LOAD_BOTH = (
    "Load the statistics that it was trained with too, as in "
    'MaskablePPO.load(path, env=VecNormalize.load("stats.pkl", env)).'
)


def normalizer_of(model: Any) -> Any:
    """The `VecNormalize` that observations must go through, if any. Other changes are refused."""
    normalizer, seen = model.get_vec_normalize_env(), model._last_obs
    is_trained, was_wrapped = model.num_timesteps > 0, model._last_original_obs is not None
    normalizes = bool(normalizer is not None and normalizer.norm_obs)
    if is_trained and seen is None:  # Giving it an environment has wiped them.
        if was_wrapped and (normalizer is None or (normalizes and _is_new(normalizer, model))):
            raise InputError(
                f"This model was trained under VecNormalize. {_LOAD_BOTH} "
                "If that left the observations alone, load it without env."
            )
        if (env := model.get_env()) and any(env.env_is_wrapped(gymnasium.ObservationWrapper)):
            raise InputError(
                "This model's environment has an observation wrapper. Load the model without "
                "env, which keeps the observations that show what it was trained on."
            )
        if normalizes and not was_wrapped:
            raise InputError("This model was trained without VecNormalize. Load it without one.")
    if normalizes:
        seen = model._last_original_obs
    if seen is None:
        ours, own = spaces.observation_space(), model.observation_space
        is_plain = np.array_equal(ours.low, own.low) and np.array_equal(ours.high, own.high)
    else:
        is_plain = plain_views(seen) is not None
    if not is_plain and was_wrapped and not normalizes:
        raise InputError(f"This model was trained under VecNormalize. {_LOAD_BOTH}")
    if not is_plain:
        raise InputError(
            "This model saw observations that a wrapper had changed. Write an agent whose "
            "act(observations, masks, seeds) changes them the same way, and calls model.predict."
        )
    return normalizer if normalizes else None


def _is_new(normalizer: Any, model: Any) -> bool:
    """Statistics that were kept up during training have counted about as many steps."""
    return bool(normalizer.obs_rms.count < (model.num_timesteps / 2 if normalizer.training else 1))


def plain_views(seen: Any) -> list[View] | None:
    """None unless each observation, with its whole history, is what some game would show."""
    try:
        rows = observation_array(np.asarray(seen)[:_ROWS_CHECKED], 2)
        views = [View(row) for row in rows]
        games = [sample_game(row, np.random.default_rng(0)) for row in rows]
    except InputError:
        return None
    fields = observation_fields(rows)
    laid = fields["laid_at"].any(axis=1).sum(axis=1)
    has_history = (laid == fields["lays"] @ 4 ** np.arange(fields["lays"].shape[1])).all()
    agree = all(
        np.array_equal(game.observe()[0], row) for game, row in zip(games, rows, strict=True)
    )
    return views if has_history and agree and fields["values"].any() else None
