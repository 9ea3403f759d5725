"""The checkpoint: all that a run needs to go on, in one file that is replaced atomically."""

from pathlib import Path

import msgspec
import torch

from chinese_ten_env import InputError
from chinese_ten_env.core.observations import Array

from ..models.export import are_close
from ..models.networks import tensors_of
from ..models.user_network import UserNetwork
from ..storage import read_tensors, write_tensors
from .folder import CHECKPOINT_VERSION, fixed_settings
from .learner import Parts
from .monitor import Exploitability, Measurement
from .opponents import Snapshot, frozen_copy
from .self_play import SelfPlay

_STATE, _SAMPLE_LOGITS = "learner_state/", "sample_logits"


class History(msgspec.Struct):
    """What a run knows besides its networks."""

    seconds: float = 0.0
    measurements: list[Measurement] = []
    exploitability: list[Exploitability] = []


class _Header(msgspec.Struct):
    steps: int
    updates: int
    pool: list[tuple[int, float]]
    history: History
    episodes: int | None = None
    """Those dealt so far. Earlier releases had one process, and so no need to count."""


def save_checkpoint(path: Path, run: SelfPlay, history: History) -> None:
    tensors: dict[str, Array] = {}
    for prefix, part in _parts(run).items():
        if isinstance(part, torch.nn.Module):
            tensors |= {f"{prefix}/{name}": array for name, array in tensors_of(part).items()}
            continue
        for name, parameter in _parameters(run).items():
            for key, tensor in part.state.get(parameter, {}).items():
                tensors[f"{prefix}/{name}/{key}"] = tensor.cpu().numpy()
    if hasattr(run.learner, "state"):
        tensors |= {_STATE + name: array for name, array in run.learner.state().items()}
    if isinstance(run.network, UserNetwork):
        tensors[_SAMPLE_LOGITS] = run.network.sample_logits()
    snapshots = [(snapshot.step, snapshot.margin) for snapshot in run.opponents.pool]
    header = _Header(run.steps, run.updates, snapshots, history, run.episodes)
    fields = msgspec.to_builtins(header) | {"settings": fixed_settings(run.config)}
    write_tensors(path, "checkpoint", CHECKPOINT_VERSION, fields, tensors)


def load_checkpoint(path: Path, run: SelfPlay) -> History:
    fields, tensors = read_tensors(path, "checkpoint", CHECKPOINT_VERSION)
    try:
        header = msgspec.convert(fields, _Header)
        run.opponents.pool = [Snapshot(frozen_copy(run.network), *kept) for kept in header.pool]
        for prefix, part in _parts(run).items():
            if isinstance(part, torch.nn.Module):
                part.load_state_dict(_under(tensors, f"{prefix}/"))
                continue
            for name, parameter in _parameters(run).items():
                if state := _under(tensors, f"{prefix}/{name}/"):
                    part.state[parameter] = {k: v.to(parameter.device) for k, v in state.items()}
        if hasattr(run.learner, "restore"):
            run.learner.restore({k: v.numpy() for k, v in _under(tensors, _STATE).items()})
    except (msgspec.ValidationError, RuntimeError, KeyError, ValueError):
        raise InputError(
            f"{path} does not fit the run's config.toml. Undo any change to its "
            "network or its learner."
        ) from None
    if isinstance(run.network, UserNetwork):
        logits = run.network.sample_logits()
        if not are_close(logits, tensors.get(_SAMPLE_LOGITS, logits)):
            raise InputError(
                f"{run.config.network.kind} no longer computes what it did in this run. Restore "
                "the class, or start a new run from the weights with --start-from."
            )
    run.steps, run.updates = header.steps, header.updates
    run.episodes = header.episodes or run.updates * run.episodes_per_process
    return header.history


def _parts(run: SelfPlay) -> Parts:
    pool = {f"pool/{index}": kept.network for index, kept in enumerate(run.opponents.pool)}
    return {"network": run.network, **run.learner.parts(), **pool}


def _parameters(run: SelfPlay) -> dict[str, torch.Tensor]:
    """All that an optimizer may hold state for, by name."""
    named: dict[str, torch.Tensor] = dict(run.network.named_parameters())
    for prefix, part in run.learner.parts().items():
        if isinstance(part, torch.nn.Module):
            named |= dict(part.named_parameters(prefix))
    return named


def _under(tensors: dict[str, Array], prefix: str) -> dict[str, torch.Tensor]:
    return {
        name.removeprefix(prefix): torch.tensor(array)
        for name, array in tensors.items()
        if name.startswith(prefix)
    }
