"""Bootstrap intervals over deals, for figures that mix several pairings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.core.seeding import stream

from ..evaluation.statistics import ALPHA, ZERO, padded_error, t_value

MAX_BLOCKS = 1_000
RESAMPLES = 2_000


class Bootstrap:
    """Deals are resampled in blocks, so that a million cost no more than a thousand.

    All pairings play the same deals, and a resample takes a block's results from all of them.
    """

    def __init__(self, deals: int, seed: int, swing: float) -> None:
        self.blocks = blocks = min(deals, MAX_BLOCKS)
        self._deals, self._swing = deals, swing
        self._bounds = np.arange(blocks + 1) * deals // blocks
        drawn = stream(seed, "bootstrap", np.arange(RESAMPLES * blocks)) % np.uint64(blocks)
        resamples = drawn.astype(np.int64).reshape(RESAMPLES, blocks)
        self._counts = np.array([np.bincount(row, minlength=blocks) for row in resamples], float)

    def block_sums(self, by_deal: NDArray[Any]) -> NDArray[np.float64]:
        return np.add.reduceat(by_deal, self._bounds[:-1], axis=0, dtype=np.float64)

    def estimates(self, sums: NDArray[np.float64]) -> NDArray[np.float64]:
        """From sums[block, ...], [..., 3]: the mean per deal, and its bootstrap-t interval."""
        shape, sums = sums.shape[1:], sums.reshape(self.blocks, -1)
        mean = sums.sum(axis=0) / self._deals
        centred = sums - np.outer(np.diff(self._bounds), mean)
        terms = (centred, centred**2, (np.abs(sums) < ZERO).astype(float))
        total, squares, zeros = (term.sum(axis=0) for term in terms)
        error = padded_error(self.blocks, total, squares, zeros, self._swing)

        total, squares, zeros = (self._counts @ term for term in terms)
        errors = padded_error(self.blocks, total, squares, zeros, self._swing)
        # A resample of one repeated block has no spread, and says nothing about the tails.
        pivots = np.abs(total) / self.blocks / np.where(errors > 1e-6, errors, np.inf)
        critical = np.maximum(np.quantile(pivots, 1 - ALPHA, axis=0), t_value(self.blocks))
        half_width = critical * error * self.blocks / self._deals
        # Rounding hides the last bits, which differ among linear algebra libraries.
        figures = np.stack([mean, mean - half_width, mean + half_width], axis=-1).round(6) + 0.0
        return figures.reshape(*shape, 3)
