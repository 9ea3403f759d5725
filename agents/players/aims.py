"""What a search or advice plays for: points, or the chance of a win as the match stands."""

import numpy as np
from scipy.special import expit, softmax

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import one_of
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.view import View

from ..kernels.information_set import InformationSet
from ..kernels.playouts import RolloutPolicy

AIMS = {
    "points": "the mean margin",
    "par": "finishing this deal above par",
    "highest": "the highest score in this deal",
    "deals": "winning the match by deals",
    "match": "winning the match on points",
}

# A lead's variance, as a share of what it would be if each card left went to a random seat.
_VARIANCE_OF_A_DEAL, _VARIANCE_GIVEN_THE_HANDS = 0.9, 0.55
_LOGISTIC_PER_NORMAL = 0.59
_EXACT = 1e-3
_STEP, _LEAST_SLOPE = 0.03, 0.05  # In decks, and in wins for each deck.
_MATCHES_SIMULATED = 4000


def checked_aim(name: str) -> str:
    return one_of("aim", name, AIMS)


class WinChances:
    """The viewer's chance of reaching an aim other than points. A shared win counts its share."""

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
        """Of a seat's lead from these positions on, with the hands known."""
        taken = np.bitwise_or.reduce(games["piles"], axis=-1) | games["gone"]
        left = ~taken[..., None] >> np.arange(DECK_SIZE) & 1
        return np.asarray(_VARIANCE_GIVEN_THE_HANDS * (left @ self._squares))

    def __call__(self, leads: Array, variances: Array | float = 0.0) -> Array:
        """From points less par[..., seat from the viewer], and the variance still to come."""
        # A typed position may leave out the last seat's pile.
        leads = np.concatenate([leads[..., :-1], -leads[..., :-1].sum(-1, keepdims=True)], axis=-1)
        spread = np.sqrt(np.asarray(variances) + self._later_variance)[..., None]
        scale = _LOGISTIC_PER_NORMAL * spread + _EXACT
        if self._aim in ("highest", "match"):
            # The gap between two seats varies more than one lead does.
            scale = scale * (2 * self._players / (self._players - 1)) ** 0.5
            return np.asarray(softmax((leads + self._earlier) / scale, axis=-1)[..., 0])
        if self._aim == "par":
            return np.asarray(expit(leads / scale)[..., 0])
        above = expit((leads - 0.5 / self._players) / scale)[..., None, :]  # Par wins nothing.
        return np.asarray(np.where(self._patterns, above, 1 - above).prod(axis=-1) @ self._shares)


class WorthForAWin:
    """Cards' chances in worlds, on the scale of points: over what one point adds to the chance.

    So they can be weighed against a prior in points. Where no point matters, points decide.
    """

    def __init__(self, aim: str, position: InformationSet, playouts: RolloutPolicy) -> None:
        view = View(position.observation)
        self._chances, self._position = WinChances(aim, view), position
        self._playouts = playouts
        self._least_slope = _LEAST_SLOPE / position.total / (view.deals - view.deals_done) ** 0.5
        self._slope: float | None = None

    def __call__(self, worlds: Array, cards: Array) -> Array:
        """[card, world]"""
        setups, seat = self._position.setups, self._position.seat
        played = self._playouts.play(setups, worlds, cards, self._position.scripts(worlds))
        leads = np.roll(played.leads, -seat, axis=2)
        variances = 0.0 if played.ends is None else self._chances.variances(played.ends)
        if self._slope is None:
            step = _STEP * self._position.total
            shift = step * np.r_[1, np.full(leads.shape[2] - 1, -1 / (leads.shape[2] - 1))]
            rise = self._chances(leads + shift, variances) - self._chances(leads - shift, variances)
            self._slope = max(float(rise.mean()) / (2 * step), 0.0)
        worth = self._chances(leads, variances) + self._least_slope * leads[..., 0]
        worth /= self._slope + self._least_slope
        # The flips' luck comes out of the part that is linear in the points, and only of that.
        return np.asarray(worth - leads[..., 0] + played.margins(seat))


def _match_shares(tallies: Array, later: int) -> Array:
    """Seat 0's share of the win from each of tallies[:, seat], with so many even deals to come."""
    players, rng = tallies.shape[1], np.random.default_rng(0)
    # In a deal any seats may be above par but all or none, and the likeliest are half of them.
    winners = np.arange(1, 2**players - 1)[:, None] >> np.arange(players) & 1
    odds = np.where(abs(2 * winners.sum(axis=1) - players) <= 1, 1, 0.4)
    wins = rng.multinomial(later, odds / odds.sum(), _MATCHES_SIMULATED if later else 1) @ winners
    final = tallies[:, None] + wins
    first = final == final.max(axis=-1, keepdims=True)
    return np.asarray((first[..., 0] / first.sum(axis=-1)).mean(axis=1))
