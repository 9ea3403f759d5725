"""What each seat is paid on each turn, in the unit that the learners are tuned for."""

import numpy as np

from chinese_ten_env.core.errors import InputError, describe_error
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.seeding import DealPool, deal_keys
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.sim.array import GameArray

from ..evaluation.statistics import win_shares
from ..kernels.critic import RETURNS_PER_DECK
from ..user_code.copies import is_code_spec, load_code
from .config import Config

_PRIZE_IN_DECKS = 0.3
_SAMPLE_DEALS, _FEWEST_SAMPLE_EPISODES = 2048, 64


class Rewards:
    """The reward `match` and a user's function are prizes: they depend on how an episode ends.

    A prize alone is slow to learn from. So the part of it that is linear in the margins is paid as
    the points are taken, and the last turn pays the rest. The sum is still the prize.
    """

    sample: Array | None = None
    """A user's function on fixed games. It changes only if the function is edited."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._code = load_code(config.reward, config.live) if is_code_spec(config.reward) else None
        self._is_prize = bool(self._code) or config.reward == "match"
        self.in_points = self._is_prize or config.reward in ("dense", "points")
        self.are_zero_sum = self.in_points and not self._code and config.gamma == 1
        of_engine = "dense" if self._is_prize else config.reward
        self.setup = make_setup(config.rules, config.match, of_engine, auto_capture=True)
        self._slopes = np.eye(config.players, dtype=np.float32)
        if self._code:
            self._calibrate()

    def paid(self, rewards: Array, array: GameArray, seats: Array) -> Array:
        """From the engine's rewards[turn, game, seat] in these finished games.

        `seats[turn, game]` is the seat for which the learner chose, or -1.
        """
        if self._is_prize:
            rewards = rewards @ self._slopes
            rewards[-1] += self._prize(array) - array.margins @ self._slopes
            # A share of the prize that is paid early must be discounted as the prize is.
            decides = seats[..., None] == np.arange(array.players)
            rewards *= self._config.gamma ** (decides.sum(axis=0) - decides.cumsum(axis=0))
        if self.in_points:
            rewards *= (RETURNS_PER_DECK / array.setups["total"])[:, None]
        return rewards

    def _prize(self, array: GameArray) -> Array:
        """[game, seat], in points."""
        if self._code:
            return (self._users_rewards(array.points) - self._mean) * self._scale
        # At this size, a point in a level match changes the expected prize by about a point.
        size = _PRIZE_IN_DECKS * array.rules.total * self._config.match**0.5
        deals_won = array.games["deals_won"][:, : array.players]
        shares = win_shares(deals_won if self._config.win_by == "deals" else array.points)
        return np.asarray(size * (shares - 1 / array.players))

    def _calibrate(self) -> None:
        """On random play, give the function the margins' mean and variance, and fit its slopes."""
        config, rng = self._config, np.random.default_rng(0)
        episodes = max(_SAMPLE_DEALS // config.match, _FEWEST_SAMPLE_EPISODES)
        keys = deal_keys(0, np.arange(episodes), DealPool.TUNING)
        array = GameArray.dealt(keys, self.setup, config.rules)
        while len(rows := array.running()):
            masks = array.observe(rows)[1]
            array.apply(rows, (masks * (1 + rng.random(masks.shape))).argmax(axis=1))
        self.sample = sample = self._users_rewards(array.points)
        if config.match == 1:  # A long run meets scores that are too rare for the sample.
            rules, takes_all = config.rules, np.eye(config.players, dtype=np.int64)
            bonus = rules.red_five_bonus * (config.players * takes_all - 1)
            self._users_rewards(
                np.vstack([rules.total * takes_all, rules.total * takes_all + bonus])
            )
        if not np.ptp(sample, axis=0).any():
            raise InputError(
                f"The reward {config.reward} is the same in all of {episodes:,} games, so there "
                "is nothing to learn. Make it depend on the points."
            )
        self._mean = sample.mean(axis=0)
        self._scale = float(array.margins.std() / (sample - self._mean).std())
        centred = array.margins - array.margins.mean(axis=0)
        fit = np.linalg.lstsq(centred, (sample - self._mean) * self._scale, rcond=1e-6)
        self._slopes = fit[0].astype(np.float32)

    def _users_rewards(self, points: Array) -> Array:
        assert self._code
        name = self._config.reward
        try:
            with self._code.scope.active(), np.errstate(all="ignore"):
                rewards = np.array(self._code.value(points.astype(np.float64)), np.float64)
            if rewards.shape != points.shape:
                raise ValueError(f"it returned the shape {rewards.shape} for {points.shape}")
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The reward {name} failed: {describe_error(error)}. It must take "
                "points[games, players], and return an array of the same shape."
            ) from error
        for game in np.flatnonzero(~np.isfinite(rewards).all(axis=1)):
            raise InputError(
                f"The reward {name} gives {rewards[game].tolist()} for the points "
                f"{points[game].tolist()}. Make it finite for every score."
            )
        return rewards
