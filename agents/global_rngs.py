"""Seeding the global random generators, which torch's layers and users' code use."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

_LOCK = threading.RLock()


@contextmanager
def seeded_torch(seed: int = 0, device: Any = None) -> Iterator[None]:
    """Seed torch, and leave its state as it was. Other threads wait for their turn."""
    import torch

    kind = getattr(device, "type", "cpu")
    with _LOCK, ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[device] if kind == "cuda" else []))
        torch.default_generator.manual_seed(seed)
        if kind == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        elif kind == "mps":
            stack.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
            torch.mps.manual_seed(seed)
        yield


@contextmanager
def seeded_global_rngs(seed: int) -> Iterator[None]:
    """The same for Python's and NumPy's generators, and for torch's if it is loaded."""
    with _LOCK, ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        if "torch" in sys.modules:
            stack.enter_context(seeded_torch(seed))
        seed_global_rngs(seed)
        yield


def seed_global_rngs(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
