"""The checkpoint: all that a run needs to go on, in one file that is replaced atomically."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import torch

from chinese_ten_env.core.errors import InputError, brief
from chinese_ten_env.core.observations import Array

from ..models.export import are_close
from ..models.networks import frozen_copy, load_tensors, tensors_of
from ..models.user_network import UserNetwork
from ..models.weights import Weights
from ..storage import read_tensors, write_tensors
from .config import Config
from .folder import RunFolder
from .learner import Parts
from .live import CODE_SETTINGS
from .monitor import History
from .opponents import Snapshot
from .self_play import SelfPlay
from .settings import plain_settings

CHECKPOINT_VERSION = 1
_STATE = "learner_state/"

State = tuple[dict[str, Any], dict[str, Array]]
"""A header and tensors."""


class _Header(msgspec.Struct):
    steps: int
    updates: int
    pool: list[tuple[int, float]]
    history: History
    episodes: int | None = None
    """Those dealt so far. The first release had one process, and did not count them."""


def write(folder: RunFolder, play: SelfPlay, history: History) -> None:
    write_tensors(folder.checkpoint, "checkpoint", CHECKPOINT_VERSION, *state_of(play, history))


def state_of(play: SelfPlay, history: History) -> State:
    tensors: dict[str, Array] = {}
    for prefix, part in _parts(play).items():
        if isinstance(part, torch.nn.Module):
            tensors |= {f"{prefix}/{name}": array for name, array in tensors_of(part).items()}
            continue
        for name, parameter in _parameters(play).items():
            for key, tensor in part.state.get(parameter, {}).items():
                tensors[f"{prefix}/{name}/{key}"] = tensor.cpu().numpy()
    if hasattr(play.learner, "state"):
        tensors |= {_STATE + name: array for name, array in play.learner.state().items()}
    tensors |= {name: sample for name, _, sample in _samples_of_users_code(play)}
    pool = [(snapshot.step, snapshot.margin) for snapshot in play.opponents.pool]
    header = msgspec.to_builtins(_Header(play.steps, play.updates, pool, history, play.episodes))
    header["settings"] = _fixed_settings(play.config)
    return header, {name: np.asarray(array, order="C") for name, array in tensors.items()}


def read(folder: RunFolder, config: Config) -> State:
    """Refuses a config that has been edited into another run."""
    header, tensors = read_tensors(folder.checkpoint, "checkpoint", CHECKPOINT_VERSION)
    now, then = _fixed_settings(config), header.get("settings")
    if then is None:  # Earlier releases stored only the rules, in the weights.
        rules = Weights.load(folder.last).rules if folder.last.exists() else config.rules
        then = _fixed_settings(msgspec.structs.replace(config, rules=rules))
    for name in now:
        if then.get(name, now[name]) != now[name]:
            raise InputError(
                f"{folder.config} has {name} = {brief(now.get(name))}, but the run was trained "
                f"with {brief(then.get(name))}. Undo that change, or start a new run with "
                "--start-from."
            )
    return header, tensors


def restore(play: SelfPlay, fields: dict[str, Any], tensors: dict[str, Array]) -> History:
    def under(prefix: str) -> dict[str, Array]:
        return {
            k.removeprefix(prefix): v.copy() for k, v in tensors.items() if k.startswith(prefix)
        }

    try:
        header = msgspec.convert(fields, _Header)
        play.opponents.pool = [Snapshot(frozen_copy(play.network), *each) for each in header.pool]
        for prefix, part in _parts(play).items():
            if isinstance(part, torch.nn.Module):
                load_tensors(part, under(f"{prefix}/"))
                continue
            for name, parameter in _parameters(play).items():
                for key, array in under(f"{prefix}/{name}/").items():
                    part.state[parameter][key] = torch.tensor(array, device=parameter.device)
        if hasattr(play.learner, "restore"):
            play.learner.restore(under(_STATE))
    except (msgspec.ValidationError, RuntimeError, KeyError, ValueError):
        raise InputError(
            "The checkpoint does not fit the run's config.toml. Undo any change to its network "
            "or its learner."
        ) from None
    for name, spec, sample in _samples_of_users_code(play):
        if not are_close(sample, tensors.get(name, sample)):
            raise InputError(
                f"{spec} no longer computes what it did in this run. Restore it, or start a new "
                "run from the weights with --start-from."
            )
    play.steps, play.updates = header.steps, header.updates
    play.episodes = header.episodes or play.updates * play.episodes_per_process
    return header.history


def _samples_of_users_code(play: SelfPlay) -> Iterator[tuple[str, str, Array]]:
    """A tensor's name, a spec, and what that code computes on fixed input. An edit shows there."""
    if isinstance(play.network, UserNetwork):
        yield "sample_logits", play.config.network.kind, play.network.sample_logits()
    if play.rewards.sample is not None:
        yield "sample_rewards", play.config.reward, play.rewards.sample


def _fixed_settings(config: Config) -> dict[str, Any]:
    """Those that a resumed run can't change. Paths are left out, since files may have moved."""
    settings = plain_settings(config)
    names = "players", "algorithm", "seed", "match", "win_by", "reward", "gamma", "other_rules"
    fixed = {name: settings[name] for name in names}
    for section in ("rules", "network"):
        fixed |= {f"{section}.{name}": value for name, value in settings[section].items()}
    for name in CODE_SETTINGS:
        fixed[name] = fixed[name].rpartition(":")[2]
    return fixed


def _parts(play: SelfPlay) -> Parts:
    pool = {f"pool/{index}": each.network for index, each in enumerate(play.opponents.pool)}
    return {"network": play.network, **play.learner.parts(), **pool}


def _parameters(play: SelfPlay) -> dict[str, torch.Tensor]:
    """All that an optimizer may hold state for, by name."""
    named: dict[str, torch.Tensor] = dict(play.network.named_parameters())
    for prefix, part in play.learner.parts().items():
        if isinstance(part, torch.nn.Module):
            named |= dict(part.named_parameters(prefix))
    return named
