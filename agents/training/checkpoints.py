"""The checkpoint: all that a run needs to go on, in one file that is replaced atomically."""

from pathlib import Path

import msgspec
import torch

from chinese_ten_env import InputError
from chinese_ten_env.engine.state import Array

from ..players.weights import read_tensors, write_tensors
from .monitor import Measurement
from .networks import Network, tensors_of
from .opponents import Snapshot, frozen_copy
from .ppo import SelfPlayPPO

CHECKPOINT_VERSION = 1


class History(msgspec.Struct):
    """What a run knows besides its model."""

    seconds: float = 0.0
    measurements: list[Measurement] = []


class _Header(msgspec.Struct):
    steps: int
    updates: int
    pool: list[tuple[int, float]]
    history: History


def save_checkpoint(path: Path, model: SelfPlayPPO, history: History) -> None:
    network, pool = model.policy.network, model.opponents.pool
    tensors = {f"network/{name}": array for name, array in tensors_of(network).items()}
    for name, parameter in network.named_parameters():
        for key, tensor in model.policy.optimizer.state.get(parameter, {}).items():
            tensors[f"optimizer/{name}/{key}"] = tensor.cpu().numpy()
    for index, snapshot in enumerate(pool):
        tensors |= {f"pool/{index}/{n}": array for n, array in tensors_of(snapshot.network).items()}
    snapshots = [(snapshot.step, snapshot.margin) for snapshot in pool]
    header = _Header(model.num_timesteps, model.updates, snapshots, history)
    write_tensors(path, "checkpoint", CHECKPOINT_VERSION, msgspec.to_builtins(header), tensors)


def load_checkpoint(path: Path, model: SelfPlayPPO) -> History:
    fields, tensors = read_tensors(path, "checkpoint", CHECKPOINT_VERSION)
    network = model.policy.network
    try:
        header = msgspec.convert(fields, _Header)
        _fill(network, tensors, "network/")
        model.opponents.pool = [
            Snapshot(_fill(frozen_copy(network), tensors, f"pool/{index}/"), step, margin)
            for index, (step, margin) in enumerate(header.pool)
        ]
    except (msgspec.ValidationError, RuntimeError):
        raise InputError(
            f"{path} does not fit the run's config.toml. Undo any change to its network."
        ) from None
    for name, parameter in network.named_parameters():
        if state := _under(tensors, f"optimizer/{name}/"):
            model.policy.optimizer.state[parameter] = {
                key: tensor.to(model.device) for key, tensor in state.items()
            }
    model.num_timesteps, model.updates = header.steps, header.updates
    return header.history


def _under(tensors: dict[str, Array], prefix: str) -> dict[str, torch.Tensor]:
    return {
        name.removeprefix(prefix): torch.tensor(array)
        for name, array in tensors.items()
        if name.startswith(prefix)
    }


def _fill(network: Network, tensors: dict[str, Array], prefix: str) -> Network:
    network.load_state_dict(_under(tensors, prefix))
    return network
