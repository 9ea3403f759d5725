"""Starting and resuming a run. Importing this does not import torch."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from chinese_ten_env import InputError

from ..extras import require_extra
from .config import Config
from .folder import RunFolder, given_or_new
from .settings import ConfigLike, checked_config, load_config, plain_settings


def train(
    config: ConfigLike = None,
    *,
    out: str | os.PathLike[str] | None = None,
    resume: str | os.PathLike[str] | None = None,
    progress: Callable[[float, str], object] | None = None,
    **overrides: Any,
) -> Path:
    """Train by a TOML config with `overrides` on top, or go on with a run. Returns its folder.

    `progress` is told the share of the run that is done, and a line of status.
    """
    require_extra("train", "Training")
    overrides = {key: value for key, value in overrides.items() if value is not None}
    report = progress or (lambda *_: None)
    if resume is None:
        return _start(load_config(config, **overrides), out, report)
    if config is not None or out is not None:
        raise InputError("A resumed run keeps its own config and folder. Give only --resume.")
    folder = RunFolder(resume)
    settings = _resumed(folder.read_config(), overrides)
    folder.require_resumable()

    from .loop import Trainer

    with folder.locked():
        Trainer(settings, folder).run(report)
    return folder.path


def _start(
    config: Config, out: str | os.PathLike[str] | None, report: Callable[[float, str], object]
) -> Path:
    with given_or_new(out, f"{config.players}p") as path:
        folder = RunFolder(path)
        folder.require_unused()

        from .loop import Trainer

        trainer = Trainer(config, folder)  # This checks the config before anything is written.
        with folder.locked():
            folder.require_unused()
            trainer.run(report)
    return path


def _resumed(config: Config, overrides: dict[str, Any]) -> Config:
    if fixed := overrides.keys() - {"minutes", "steps", "device", "threads"}:
        raise InputError(
            f"A resumed run can't change its {', '.join(sorted(fixed))}. "
            "To start a new run from its weights, use --start-from."
        )
    if overrides.keys() >= {"minutes", "steps"}:
        raise InputError("Both minutes and steps are set. Keep one.")
    if overrides.keys() & {"minutes", "steps"}:
        config = msgspec.structs.replace(config, minutes=None, steps=None)
    resumed = checked_config(plain_settings(config) | overrides)
    if not (resumed.minutes or resumed.steps):
        raise InputError("The run's config.toml has no length. Give --minutes or --steps.")
    return resumed
