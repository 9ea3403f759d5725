"""Where torchrun has placed this process. Importing this does not import torch."""

import os
from typing import NamedTuple


class TorchrunPlace(NamedTuple):
    rank: int
    size: int
    local_rank: int
    is_one_machine: bool
    address: str
    restarts: str


def torchrun_place(processes: object = None) -> TorchrunPlace | None:
    """None unless torchrun has started several. A call that asks for 1 process trains alone."""
    variables = os.environ
    names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
    numbers = [int(text) for name in names if (text := variables.get(name, "")).isdecimal()]
    if processes == 1 or len(numbers) < len(names) or "MASTER_ADDR" not in variables:
        return None
    rank, size, local_rank, here = numbers
    address, restarts = variables["MASTER_ADDR"], variables.get("TORCHELASTIC_RESTART_COUNT", "0")
    return (
        TorchrunPlace(rank, size, local_rank, here == size, address, restarts) if size > 1 else None
    )
