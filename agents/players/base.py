"""The base classes of our players, and the simplest players: `random`, `greedy` and `counter`."""

import abc
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import InputError
from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.observations import mask_array, observation_array
from chinese_ten_env.core.seeding import checked_seed, draw_cards
from chinese_ten_env.sim.agents import RandomPlay, Seeds

from ..kernels.scripts import COUNTER, GREEDY, script_scores

Observations = NDArray[np.uint8]
Masks = NDArray[np.int8]
Scores = NDArray[np.float32]
Probabilities = NDArray[np.float64]

_ONE = np.uint64(1)
SCRIPTS = {"greedy": GREEDY, "counter": COUNTER}


class Player(abc.ABC):
    """An `Agent` with a name. It deep-copies and pickles, so it can go to a worker."""

    runs_users_code = False

    def __init__(self, name: str, seed: int | None = 0) -> None:
        self.name = name
        self._rng = np.random.default_rng(checked_seed(seed))

    def __repr__(self) -> str:
        return self.name

    def act(self, observations: Any, masks: Any, seeds: Any = None) -> NDArray[np.int64]:
        """One card for each row. Without `seeds`, they are drawn from the player's own rng."""
        return self._choose(*self._checked(observations, masks, seeds))

    @abc.abstractmethod
    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> NDArray[np.int64]:
        """As `act`, with checked input."""

    def _checked(
        self, observations: Any, masks: Any, seeds: Any
    ) -> tuple[Observations, Masks, Seeds]:
        observations = observation_array(observations, 2)
        rows = len(observations)
        masks = mask_array(masks, rows)
        if seeds is None:  # The same as `integers(1 << 63)`, in a quarter of the time.
            bits = self._rng.bit_generator.random_raw(rows)
            bits >>= _ONE
            return observations, masks, bits.view(np.int64)
        seeds = np.asarray(seeds)
        if seeds.shape != (rows,) or (rows and seeds.dtype.kind not in "iu"):
            raise InputError(f"Expected one whole-number seed for each row, shape ({rows},).")
        return observations, masks, np.ascontiguousarray(seeds, np.int64)


class ScoringPlayer(Player):
    """A player that gives every legal card a score, and plays the best: the lowest, in a tie."""

    def preferences(self, observations: Any, masks: Any, seeds: Any = None) -> Scores:
        """Scores[row, card]: higher is better, and -inf is illegal."""
        return self._scores(*self._checked(observations, masks, seeds))

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> NDArray[np.int64]:
        return self._scores(observations, masks, seeds).argmax(axis=1)

    @abc.abstractmethod
    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        """As `preferences`, with checked input."""


class FixedPlayer(ScoringPlayer):
    """A deterministic player: its scores ignore the seeds."""

    def probabilities(self, observations: Any, masks: Any) -> Probabilities:
        """The probability of each card, as [row, card]."""
        observations, masks, seeds = self._checked(observations, masks, _no_seeds(masks))
        return one_hot(self._choose(observations, masks, seeds))


class MixedPlayer(Player):
    """A player that draws its card from a policy."""

    def probabilities(self, observations: Any, masks: Any) -> Probabilities:
        """The probability of each card, as [row, card]."""
        return self._policy(*self._checked(observations, masks, _no_seeds(masks)))

    def preferences(self, observations: Any, masks: Any, seeds: Any = None) -> Scores:
        """Log-probabilities."""
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities(observations, masks)).astype(np.float32)

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> NDArray[np.int64]:
        return draw_cards(self._policy(observations, masks, seeds), seeds)

    @abc.abstractmethod
    def _policy(self, observations: Observations, masks: Masks, seeds: Seeds) -> Probabilities:
        """As `probabilities`, with checked input. The seeds must make no difference."""


def _no_seeds(masks: Any) -> Seeds:
    return np.zeros(np.shape(masks)[:1], np.int64)


def one_hot(cards: NDArray[np.int64]) -> Probabilities:
    return np.eye(DECK_SIZE)[cards]


class RandomPlayer(Player):
    def probabilities(self, observations: Any, masks: Any) -> Probabilities:
        legal = mask_array(masks, len(observation_array(observations, 2))) != 0
        return legal / legal.sum(axis=1, keepdims=True)

    def _choose(self, observations: Observations, masks: Masks, seeds: Seeds) -> NDArray[np.int64]:
        return RandomPlay().act(observations, masks, seeds)


class ScriptedPlayer(FixedPlayer):
    def _scores(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        return script_scores(SCRIPTS[self.name], observations, masks)
