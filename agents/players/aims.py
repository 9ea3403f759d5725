"""What a search or advice plays for: points, or the probability of a win."""

import numpy as np
from scipy.special import expit, softmax

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.view import View

from ..kernels.playouts import Playouts

AIMS = {
    "points": "the mean margin",
    "par": "finishing this deal above par",
    "highest": "the highest score in this deal",
    "deals": "winning the match by deals",
    "match": "winning the match on points",
}

# A margin's variance, as a share of what it would be if each card left went to a random seat.
_VARIANCE_OF_A_DEAL, _VARIANCE_GIVEN_THE_HANDS = 0.9, 0.55
_LOGISTIC_SCALE = 0.59
"""The scale of the logistic distribution that is closest to the standard normal."""
_LEAST_SCALE = 1e-3
# As a share of the deck's points, and in wins for all of the deck's points.
_SLOPE_STEP, _LEAST_SLOPE = 0.03, 0.05
_MATCHES_SIMULATED = 4000


class WinChances:
    """The viewer's probability of winning by `aim`. A win shared by n seats counts 1/n."""

    def __init__(self, aim: str, view: View) -> None:
        self._aim, self._players = aim, view.players
        self._squares = np.square([view.value(card) for card in range(DECK_SIZE)], dtype=float)
        self._squares *= (view.players - 1) / view.players**2
        later = view.deals - view.deals_done - 1
        self._earlier, self._later_variance = np.zeros(view.players), 0.0
        if aim == "match":
            self._earlier = np.subtract(view.total_points, view.points, dtype=float)
            self._later_variance = later * _VARIANCE_OF_A_DEAL * self._squares.sum()
        elif aim == "deals":
            self._patterns = np.arange(2**view.players)[:, None] >> np.arange(view.players) & 1
            self._shares = _match_shares(view.deals_won + self._patterns, later)

    def variances(self, games: Array) -> Array:
        """The variance of a seat's margin from these positions on, given the hands."""
        taken = np.bitwise_or.reduce(games["piles"], axis=-1) | games["gone"]
        left = ~taken[..., None] >> np.arange(DECK_SIZE) & 1
        return np.asarray(_VARIANCE_GIVEN_THE_HANDS * (left @ self._squares))

    def __call__(self, margins: Array, variances: Array | float = 0.0) -> Array:
        """From margins[..., seat from the viewer], and their variance that is still to come."""
        # A typed position may leave out the last seat's pile.
        margins = np.concatenate(
            [margins[..., :-1], -margins[..., :-1].sum(-1, keepdims=True)], axis=-1
        )
        spread = np.sqrt(np.asarray(variances) + self._later_variance)[..., None]
        scale = _LOGISTIC_SCALE * spread + _LEAST_SCALE
        if self._aim in ("highest", "match"):
            # The gap between two seats varies more than one seat's margin.
            scale = scale * (2 * self._players / (self._players - 1)) ** 0.5
            return np.asarray(softmax((margins + self._earlier) / scale, axis=-1)[..., 0])
        if self._aim == "par":
            return np.asarray(expit(margins / scale)[..., 0])
        # A deal is won only above par. Each pattern says which seats are.
        above = expit((margins - 0.5 / self._players) / scale)[..., None, :]
        return np.asarray(np.where(self._patterns, above, 1 - above).prod(axis=-1) @ self._shares)


class CardWorth:
    """What each card is worth in each world, in points, so that it can be weighed against a prior.

    For an aim it is P(win) / slope, where slope = dP(win) / d(margin). A small multiple of the
    margin is added to P(win), so that points decide where the win is already settled.
    """

    def __init__(self, aim: str, view: View) -> None:
        self._seat, self._total = view._seat, view.rules.total
        self._chances: WinChances | None = None
        self._slope: float | None = None
        if aim != "points":
            self._chances = WinChances(aim, view)
            self._least_slope = _LEAST_SLOPE / self._total / (view.deals - view.deals_done) ** 0.5

    def __call__(self, played: Playouts) -> Array:
        """[card, world]"""
        seat, chances = self._seat, self._chances
        if chances is None:
            return played.without_luck(seat)
        margins = np.roll(played.margins, -seat, axis=2)
        variances = 0.0 if played.ends is None else chances.variances(played.ends)
        if self._slope is None:
            step = _SLOPE_STEP * self._total
            shift = step * np.r_[1, np.full(margins.shape[2] - 1, -1 / (margins.shape[2] - 1))]
            rise = chances(margins + shift, variances) - chances(margins - shift, variances)
            self._slope = max(float(rise.mean()) / (2 * step), 0.0)
        worth = chances(margins, variances) + self._least_slope * margins[..., 0]
        worth /= self._slope + self._least_slope
        # The flips' luck can be removed only from the part that is linear in the margin.
        return np.asarray(worth - margins[..., 0] + played.without_luck(seat))


def _match_shares(tallies: Array, later: int) -> Array:
    """Seat 0's expected share of the match from tallies[:, seat], with `later` deals left."""
    players, rng = tallies.shape[1], np.random.default_rng(0)
    # Any set of seats but all or none can be above par. About half of them is likeliest.
    winners = np.arange(1, 2**players - 1)[:, None] >> np.arange(players) & 1
    odds = np.where(abs(2 * winners.sum(axis=1) - players) <= 1, 1, 0.4)
    wins = rng.multinomial(later, odds / odds.sum(), _MATCHES_SIMULATED if later else 1) @ winners
    final = tallies[:, None] + wins
    first = final == final.max(axis=-1, keepdims=True)
    return np.asarray((first[..., 0] / first.sum(axis=-1)).mean(axis=1))
