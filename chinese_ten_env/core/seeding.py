"""Seeds, turned into 64-bit keys that depend on no library's version and no global state."""

import enum
import hashlib
import secrets

import numpy as np
from numpy.typing import NDArray

from ..engine.rng import KEY_BITS, mix_all
from .errors import whole_number


class DealPool(enum.IntEnum):
    """The top bits of a deal's key. Later deals keep them, so no deal is in two pools."""

    PLAY = 0
    """Environments and training."""
    TUNING = 1
    """Evaluation during training, which chooses the best weights."""
    EVALUATION = 2
    BENCHMARK = 3


def checked_seed(seed: int | None) -> int:
    """`seed`, or for None a fresh one from the operating system."""
    return secrets.randbits(63) if seed is None else whole_number("seed", seed, 0)


def stream(seed: int, purpose: str, indices: NDArray[np.integer]) -> NDArray[np.uint64]:
    """The numbers at `indices` of an endless random stream. Each purpose has its own stream."""
    digest = hashlib.blake2b(f"{purpose} {seed:x}".encode(), digest_size=8).digest()
    return mix_all(np.frombuffer(digest, "<u8") + np.asarray(indices).astype(np.uint64))


def deal_keys(
    seed: int, indices: NDArray[np.integer], pool: DealPool = DealPool.PLAY
) -> NDArray[np.uint64]:
    """The keys of a seed's deals number `indices`."""
    keys = stream(seed, "deals", indices) >> np.uint64(64 - KEY_BITS)
    return keys | np.uint64(int(pool) << KEY_BITS)


def agent_seeds(keys: NDArray[np.uint64], decisions: NDArray[np.integer]) -> NDArray[np.int64]:
    """A seed for each game's next decision, from `stream(seed, "agents", games)`."""
    mixed = mix_all(keys + decisions.astype(np.uint64))
    return (mixed >> np.uint64(1)).astype(np.int64)


def episode_ids(keys: NDArray[np.uint64], seats: NDArray[np.integer]) -> NDArray[np.int64]:
    """An id for a seat's episode in each game. `keys` must be independent of the deals."""
    return agent_seeds(mix_all(~keys), seats)


def draw_cards(chances: NDArray[np.float64], seeds: NDArray[np.int64]) -> NDArray[np.int64]:
    """Sample a card from each row of chances[row, card], as a function of that row's seed."""
    fractions = (mix_all(seeds.view(np.uint64)) >> np.uint64(11)) * 2.0**-53
    totals = chances.cumsum(axis=1)
    return np.argmax(totals > fractions[:, None] * totals[:, -1:], axis=1)
