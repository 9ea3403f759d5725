"""Means with 95% intervals. The deal, not the game, is the sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.core.rules import CompleteRules

ALPHA = 0.05
ZERO = 1e-9
LARGEST_SWING = 10.5
"""Of the standard game."""

# Close agents play most deals alike, and those come out at exactly 0. A sample may then hold few
# or none of the deals that differ, and its own spread promises too much. So the spread is taken
# as if up to this many more deals had differed, each by a typical swing.
_UNSEEN_SWINGS = 2


def typical_swing(rules: CompleteRules) -> float:
    """About how far a deal's duplicate margin is from 0 when two agents play it differently."""
    return rules.total / 10 / rules.players


def padded_error(count: Any, total: Any, squares: Any, zeros: Any, swing: float) -> Any:
    """The standard error of a mean from a sample's size, sum, sum of squares and zeros."""
    spread = np.maximum(squares - total * total / count, 0)
    return np.sqrt((spread + _UNSEEN_SWINGS * swing**2 * zeros / count) / (count - 1) / count)


def t_value(count: Any) -> Any:
    from scipy.special import stdtrit

    return stdtrit(count - 1, 1 - ALPHA / 2)


def estimate(by_deal: NDArray[np.float64], swing: float) -> dict[str, Any]:
    """The `margin` and `ci95` of a margin for each deal."""
    count, total = len(by_deal), by_deal.sum()
    zeros = np.count_nonzero(np.abs(by_deal) < ZERO)
    half_width = t_value(count) * padded_error(count, total, np.square(by_deal).sum(), zeros, swing)
    mean = 0.0 if zeros == count else float(total / count)
    return {"margin": mean, "ci95": [mean - float(half_width), mean + float(half_width)]}


def summarise(margins: NDArray[np.float64], swing: float = LARGEST_SWING) -> dict[str, Any]:
    """The statistics of margins[deal, seat]."""
    return {
        "players": margins.shape[1],
        "deals": len(margins),
        **estimate(margins.mean(axis=1), swing),
        "win_rate": float((margins > 0).mean()),
        "tie_rate": float((margins == 0).mean()),
        "by_seat": margins.mean(axis=0).tolist(),
    }


def student_half_width(samples: NDArray[np.number]) -> Any:
    """Half the width of Student's interval for the mean across the first axis."""
    return t_value(len(samples)) * samples.std(axis=0, ddof=1) / np.sqrt(len(samples))


def win_shares(scores: NDArray[np.integer]) -> NDArray[np.float64]:
    """From a match's scores[..., seat]: 1 for the seat in front, shared among those that tie."""
    in_front = scores == scores.max(axis=-1, keepdims=True)
    return np.asarray(in_front / in_front.sum(axis=-1, keepdims=True))
