"""Means with 95% intervals, and rules for when to stop playing. The deal is the sample.

The rules look after every single deal, so where they stop does not depend on the size of jobs.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.core.rules import CompleteRules

ALPHA = 0.05
ZERO = 1e-9
DEFAULT_TOLERANCE = 0.1
LARGEST_SWING = 10.5
"""The `typical_swing` of the standard game for two."""

# Close agents play most deals alike, and those come out at exactly 0. A sample may then hold few
# or none of the deals that differ, and its variance is too low. So the variance is computed
# as if up to this many more deals had differed, each by a typical swing.
_UNSEEN_SWINGS = 2
Margins = NDArray[np.float64]

# With fewer deals, a variance that is low by chance would stop too many runs early.
MIN_DEALS = 100
# The shares of their wealth that the bettors stake. Big ones find a wide gap soon; small ones
# survive the noise around a narrow one.
_STAKES = 0.9 * 0.5 ** np.arange(8)
_PROOF = math.log(2 / ALPHA)


def typical_swing(rules: CompleteRules) -> float:
    """About how far a deal's duplicate margin is from 0 when two agents play it differently."""
    return rules.total / 10 / rules.players


def padded_error(count: Any, total: Any, squares: Any, zeros: Any, swing: float) -> Any:
    """The standard error of a mean from a sample's size, sum, sum of squares and zeros."""
    deviations = np.maximum(squares - total * total / count, 0)
    return np.sqrt((deviations + _UNSEEN_SWINGS * swing**2 * zeros / count) / (count - 1) / count)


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


def verdict_of(interval: Sequence[float], tolerance: float = DEFAULT_TOLERANCE) -> str:
    """What a 95% interval says of its mean, in the words of `SequentialTest`."""
    low, high = interval
    if low > 0 or high < 0:
        return "better" if low > 0 else "worse"
    return "equal" if max(-low, high) <= tolerance else "undecided"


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


class Precision:
    """Stops when the 95% interval reaches no further than `half_width` from the mean."""

    def __init__(self, half_width: float, swing: float) -> None:
        self._half_width, self._swing = half_width, swing
        self._sums = np.zeros((4, 1))
        self.progress = 0.0

    def stop_after(self, margins: Margins) -> int | None:
        """How many of these further deals are needed; None if more than all."""
        terms = [np.ones(len(margins)), margins, margins**2, np.abs(margins) < ZERO]
        sums = self._sums[:, -1:] + np.cumsum(terms, axis=1)
        self._sums = sums
        count, total, squares, zeros = sums
        count = np.maximum(count, 2)
        half_width = t_value(count) * padded_error(count, total, squares, zeros, self._swing)
        needed = max(count[-1] * (half_width[-1] / self._half_width) ** 2, MIN_DEALS)
        self.progress = min(count[-1] / needed, 1.0)
        return _first((half_width <= self._half_width) & (count >= MIN_DEALS))


class SequentialTest:
    """Is the mean margin above 0, below 0, or within `tolerance` of it?

    A claim about the mean is refuted when bettors against it have multiplied their wealth by 40.
    If the claim is true the bets are fair at best, and by Ville's inequality that ever happens
    with a chance of at most 1 in 40, whatever the distribution and however often one looks. At
    most two true claims can be refuted, so a verdict is wrong with a chance of at most 5%.
    """

    def __init__(self, rules: CompleteRules, tolerance: float, paired: bool = False) -> None:
        """If `paired`, each sample is the difference of two margins."""
        bonus, others = rules.red_five_bonus, rules.players - 1
        worst, best = -rules.par - bonus, rules.total + bonus * others - rules.par
        self._worst, self._best = (worst - best, best - worst) if paired else (worst, best)
        tolerance = min(tolerance, rules.par / 2)
        # Each is a mean, and the end of the scale at which those who bet against it lose most.
        self._claims = [(0.0, self._worst), (0.0, self._best)]
        self._claims += [(-tolerance, self._worst), (tolerance, self._best)]
        self._log_wealth = np.zeros((len(self._claims), 1, len(_STAKES)))
        self.verdict = "undecided"
        self.progress = 0.0

    def stop_after(self, margins: Margins) -> int | None:
        """How many of these further deals are needed; None if more than all."""
        growth = np.cumsum([_log_growth(margins, *claim) for claim in self._claims], axis=1)
        self._log_wealth = self._log_wealth[:, -1:] + growth
        above, below, above_low, below_high = _pooled(self._log_wealth)
        evidence = np.array([above, below, np.minimum(above_low, below_high)])
        self.progress = min(max(self.progress, evidence.max() / _PROOF), 1.0)
        if needed := _first((evidence >= _PROOF).any(axis=0)):
            self.verdict = ("better", "worse", "equal")[evidence[:, needed - 1].argmax()]
        return needed

    def interval(self, margins: Margins) -> list[float]:
        """The means that are not refuted: a 95% interval that holds wherever the test stopped."""
        from scipy.optimize import brentq

        values, counts = np.unique(margins, return_counts=True)

        def surplus(mean: float, end: float) -> float:
            return float(_pooled(counts @ _log_growth(values, mean, end)) - _PROOF)

        bounds = []
        for end in (self._worst, self._best):
            near_end = end * (1 - 1e-9)
            refutable = surplus(near_end, end) > 0
            bounds.append(brentq(surplus, near_end, margins.mean(), (end,)) if refutable else end)
        return bounds


def _log_growth(margins: Margins, mean: float, end: float) -> NDArray[Any]:
    """Log growth[deal, stake] of bets that the true mean is further from `end` than `mean` is."""
    return np.log1p(np.outer((margins - mean) / (mean - end), _STAKES))


def _pooled(log_wealth: NDArray[Any]) -> Any:
    return np.logaddexp.reduce(log_wealth, axis=-1) - math.log(len(_STAKES))


def _first(reached: Any) -> int | None:
    return int(reached.argmax()) + 1 if reached.any() else None
