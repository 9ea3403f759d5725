"""Starting and resuming a run. Importing this does not import torch."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import brief

from ..extras import require_extra
from ..models.weights import Weights
from ..players.specs import AgentSpec
from ..storage import read_tensors
from .config import Config
from .folder import CHECKPOINT_VERSION, RunFolder, fixed_settings, given_or_new
from .live_agents import LiveAgents
from .settings import (
    ConfigLike,
    load_config,
)
from .torchrun import torchrun_place

if TYPE_CHECKING:
    from .team import Team


def train(
    config: ConfigLike = None,
    *,
    out: str | os.PathLike[str] | None = None,
    resume: str | os.PathLike[str] | None = None,
    progress: Callable[[float, str], object] | None = None,
    callback: Callable[[dict[str, Any]], object] | None = None,
    **overrides: Any,
) -> Path:
    """Train by a TOML file or a dict with `overrides` on top, or resume. Returns the folder.

    `progress` is told the share of the run that is done, and a line of status. `callback` gets the
    figures of each update and evaluation. If it returns False or raises, the run saves and stops.
    Under torchrun all the processes train one run, and only the first reports and writes.
    """
    require_extra("train", "Training")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of a dict, not {brief(callback)}.")
    live, report = LiveAgents(), progress or (lambda *_: None)
    if isinstance(config, Mapping):
        config = live.taken_from(config)
    overrides = live.taken_from({k: value for k, value in overrides.items() if value is not None})
    if resume is not None and (config is not None or out is not None):
        raise InputError("A resumed run keeps its own config and folder. Give only --resume.")
    with ExitStack() as stack:
        team: Team | None = None
        if place := torchrun_place(overrides.get("processes")):
            from .follower import follow
            from .launch import torchrun_team

            team = stack.enter_context(torchrun_team(place))
            if team.rank:
                return follow(team, live)
        if resume is None:
            settings = load_config(config, **overrides)
            folder = RunFolder(stack.enter_context(given_or_new(out, f"{settings.players}p")))
            folder.require_unused()
        else:
            folder = RunFolder(resume)
            settings = folder.read_config(**overrides)
            folder.require_resumable()
            _require_same_run(folder, settings)
            stack.enter_context(folder.locked())

        from .launch import local_team, require_shareable
        from .loop import Trainer

        if team:
            require_shareable(settings)
        team = team or stack.enter_context(local_team(settings, live))
        trainer = Trainer(settings, folder, live, team)  # It checks the config, and writes nothing.
        if resume is None:
            stack.enter_context(folder.locked())
            folder.require_unused()
        trainer.run(report, callback)
    return folder.path


def trained_agent(config: Config, weights: Path) -> AgentSpec:
    """A run folder or one of its weights files. If they hold no graph, they need the class."""
    spec = AgentSpec(str(weights), path=str(weights))
    return (
        replace(spec, code=config.network.kind) if spec.stored and spec.stored.needs_class else spec
    )


def _require_same_run(folder: RunFolder, config: Config) -> None:
    if not folder.checkpoint.exists():
        return
    then = read_tensors(folder.checkpoint, "checkpoint", CHECKPOINT_VERSION)[0].get("settings", {})
    if not then and folder.last.exists():  # Earlier releases kept the rules only in the weights.
        rules = Weights.load(folder.last).rules.to_dict()
        then = {f"rules.{name}": value for name, value in rules.items()}
    now = fixed_settings(config)
    names = [name for name in then | now if name in then or (name.startswith("rules.") and then)]
    for name in (name for name in names if then.get(name) != now.get(name)):
        raise InputError(
            f"{folder.config} has {name} = {brief(now.get(name))}, but the run was trained with "
            f"{brief(then.get(name))}. Undo that change, or start a new run with --start-from."
        )
