"""What a search takes from a rank network: priors, an opponent model and a rollout policy."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr, softmax

from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.seeding import DealPool, deal_keys
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.sim.array import GameArray

from ..kernels.critic import CardCritic, Critic
from ..kernels.likelihood import OpponentModel
from ..kernels.network import Layers
from ..kernels.playouts import RolloutPolicy
from ..kernels.scripts import GREEDY
from ..models.inference import RankLogits, critic_of
from ..models.weights import Weights

_CALIBRATION_DEALS = 48
_MODEL_ENTROPY = 0.25
"""The opponent model's entropy, as a share of a uniform policy's."""
_POINTS_PER_LOGIT = {2: 0.25, 3: 0.39, 4: 0.46}
"""By players: the slope of playouts' gaps on logit / temperature, for a deck of 210 points."""
# From regressing true gaps on the search's. Only `qpg` trains logits that measure points.
_SPREAD_BY_TURNS, _LEAST_SPREAD = 7, 0.8
_MOST_UNEXPLAINED_VARIANCE = 0.8
# With fewer rounds a critic's errors still show. More cost more time than they gain.
_ROUNDS, _ROUNDS_BEFORE_A_CRITIC_OF_CARDS = 2, 1


class Guide(NamedTuple):
    layers: Layers
    temperature: float
    """The temperature at which the network models an unknown opponent."""
    critic: Critic | CardCritic | None

    @classmethod
    def of(cls, weights: Weights) -> Self:
        """Each learner has its own scale of logits and values, so calibrate on fixed deals."""
        network, critic, rules = RankLogits(weights), critic_of(weights), weights.rules
        keys = deal_keys(0, np.arange(_CALIBRATION_DEALS), DealPool.TUNING)
        array = GameArray.dealt(keys, make_setup(rules, auto_capture=True), rules)
        logits, positions = [], []
        for _ in range(rules.stock_size):
            positions.append(array.games.copy())
            logits.append(network(*array.observe(array.all_rows)))
            array.apply(array.all_rows, logits[-1].argmax(axis=1))
        if isinstance(critic, Critic):
            games = np.stack(positions[: -rules.players] or positions)
            if not _predicts_points(critic, network.layers, array, games):
                critic = None
        return cls(network.layers, _model_temperature(np.concatenate(logits)), critic)

    def points(self, logits: Array, total: Array | int) -> Array:
        """Each card's prior worth in points, up to a constant."""
        slope = _POINTS_PER_LOGIT[len(self.layers.heads) // 2] / self.temperature
        return np.asarray(logits * slope * total / 210, np.float32)

    def spread(self, turns_left: int) -> float:
        """The standard deviation of a prior gap. Inference adds more as fewer cards are hidden."""
        learnt_points = isinstance(self.critic, CardCritic)
        return max(_SPREAD_BY_TURNS / max(turns_left, 1), 0 if learnt_points else _LEAST_SPREAD)

    def playouts(self) -> RolloutPolicy:
        """Without a critic, they go on to the end of the deal."""
        of_cards = isinstance(self.critic, CardCritic)
        rounds = _ROUNDS_BEFORE_A_CRITIC_OF_CARDS if of_cards else _ROUNDS
        model = OpponentModel(self.layers, self.temperature)
        return RolloutPolicy(GREEDY, self.layers, self.critic, rounds, opponent_model=model)


def _model_temperature(logits: Array) -> float:
    """Bisect for the temperature that gives `_MODEL_ENTROPY`."""
    logits = np.sort(logits, axis=1)
    logits[:, :-1][logits[:, :-1] == logits[:, 1:]] = -np.inf  # Twins are one choice.
    wanted = _MODEL_ENTROPY * np.log(np.isfinite(logits).sum(axis=1)).mean()
    low, high = -8.0, 8.0
    for _ in range(12):
        middle = (low + high) / 2
        is_too_hot = entr(softmax(logits / np.exp(middle), axis=1)).sum(axis=1).mean() > wanted
        low, high = (low, middle) if is_too_hot else (middle, high)
    return float(np.exp(high))


def _predicts_points(critic: Critic, layers: Layers, finished: GameArray, games: Array) -> bool:
    """A critic may have learnt to predict wins instead, or nothing. `games` are [turn, deal]."""
    gains = finished.points - games["points"][..., : finished.players]
    gains = (gains - gains.mean(axis=2, keepdims=True)).reshape(-1, finished.players)
    errors = gains - critic.of_games(layers, finished.setups, games.ravel())
    own = np.arange(len(gains)), games["mover"].ravel()
    return bool(
        np.square(errors[own]).sum() < _MOST_UNEXPLAINED_VARIANCE * np.square(gains[own]).sum()
    )
