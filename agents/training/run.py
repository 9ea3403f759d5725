"""Starting or resuming a run. Importing this does not import torch."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import brief

from ..extras import require_extra
from ..players.factory import stored_player
from ..players.specs import AgentSpec
from ..user_code.copies import load_code
from .config import Config
from .folder import RunFolder, given_or_new
from .settings import ConfigLike, load_config, objects_in


def train(
    config: ConfigLike = None,
    *,
    out: str | os.PathLike[str] | None = None,
    resume: str | os.PathLike[str] | None = None,
    progress: Callable[[float, str], object] | None = None,
    callback: Callable[[dict[str, Any]], object] | None = None,
    **overrides: Any,
) -> Path:
    """Train by a TOML file or a dict with `overrides` on top, or resume. Returns the run's folder.

    `progress` gets the share of the run that is done, and a line of status. `callback` gets the
    figures of each update and evaluation. If it returns False or raises, the run saves and stops.
    Under torchrun all the processes train one run, and only the first reports and writes.
    """
    require_extra("train", "Training")
    from . import launch
    from .loop import Trainer, follow

    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of a dict, not {brief(callback)}.")
    if resume is not None and (config is not None or out is not None):
        raise InputError("A resumed run keeps its own config and folder. Give only --resume.")

    with ExitStack() as stack:
        place = launch.torchrun_place(overrides.get("processes"))
        team = place and stack.enter_context(launch.torchrun_team(place))
        if team and team.rank:
            return follow(team, objects_in(config, overrides))

        if resume is None:
            config = load_config(config, **overrides)
            folder = RunFolder(stack.enter_context(given_or_new(out, f"{config.players}p")))
            folder.require_unused()
        else:
            folder = RunFolder(resume)
            config = folder.read_config(**overrides)
            folder.require_resumable()
            stack.enter_context(folder.locked())

        size = team.size if team else launch.process_count(config)
        if size > 1 and not launch.can_share(config):
            raise InputError(
                f"{config.algorithm} keeps a memory of its own games, so it trains in one process. "
                "Use --processes 1."
            )
        if not team:
            needed = {*config.users_code, *config.opponents.agents} & config.live.keys()
            live = {name: config.live[name] for name in needed}
            # A resumed run finds these in this program, which the other processes don't run.
            in_main = (spec for spec in config.users_code if spec.startswith("__main__:"))
            live |= {spec: load_code(spec, live).value for spec in in_main}
            work = partial(follow, live=live)
            team = stack.enter_context(launch.local_team(size, work))
        trainer = Trainer(config, folder, team, progress, callback)
        if resume is None:  # Only now, so that a faulty network or opponent leaves no folder.
            stack.enter_context(folder.locked())
            folder.require_unused()
        trainer.run()
    return folder.path


def trained_agent(config: Config, weights: Path) -> AgentSpec:
    """A run folder or one of its weights files. If they hold no graph, they need the class."""
    spec, kind = AgentSpec(str(weights), path=str(weights)), config.network.kind
    if not (spec.stored and spec.stored.needs_class):
        return spec
    if kind in config.live:
        return AgentSpec(
            spec.name, value=stored_player(spec.name, spec.stored, kind=config.live[kind])
        )
    return replace(spec, code=kind)
