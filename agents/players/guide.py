"""What a search takes from a rank network, whatever trained it."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr, softmax

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.seeding import DealPool, deal_keys
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.sim.array import GameArray

from ..kernels.card_critic import CardCritic
from ..kernels.critic import Critic
from ..kernels.likelihood import SoftPolicy
from ..kernels.network import Layers
from ..kernels.playouts import RolloutPolicy
from ..models.inference import RankLogits, critic_of
from ..models.weights import Weights

_DEALS = 48
_SOFT_ENTROPY = 0.25
"""Of the soft policy, as a share of a random player's."""
_POINTS_PER_SOFT_LOGIT = {2: 0.25, 3: 0.39, 4: 0.46}
"""For a deck of 210, by the number of players: the slope of playouts' gaps on the logits."""
_SPREAD_BY_TURNS, _LEAST_SPREAD = 7, 0.8
"""From regressing true gaps on the search's. Only `qpg` makes its logits stand for points."""
_MOST_UNEXPLAINED = 0.8
# With fewer rounds a critic's errors still show, and more cost more than they correct.
_ROUNDS, _ROUNDS_BEFORE_A_CRITIC_OF_CARDS = 2, 1


def guiding_weights(name: str, weights: Weights) -> Weights:
    """Of a mixture, its likeliest member."""
    if weights.network.kind != "ranks":
        raise InputError(
            f"{name}: these weights can't guide a search. They lack the rank network, which "
            f"kernels can run thousands of times a move; theirs is of kind {weights.network.kind}. "
            'Play them as they are, or train with network.kind = "ranks".'
        )
    return weights.likeliest_member()


class Guide(NamedTuple):
    layers: Layers
    temperature: float
    """At which the network is as soft as an unknown opponent is taken to be."""
    critic: Critic | CardCritic | None

    @classmethod
    def of(cls, weights: Weights) -> Self:
        """Learners scale logits and values as they like, so both are gauged on some fixed deals."""
        network, critic, rules = RankLogits(weights), critic_of(weights), weights.rules
        keys = deal_keys(0, np.arange(_DEALS), DealPool.TUNING)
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
        return cls(network.layers, _soft_temperature(np.concatenate(logits)), critic)

    def points(self, logits: Array, total: Array | int) -> Array:
        """A first guess at the cards' worth, up to a constant."""
        slope = _POINTS_PER_SOFT_LOGIT[len(self.layers.heads) // 2] / self.temperature
        return np.asarray(logits * slope * total / 210, np.float32)

    def spread(self, turns_left: int) -> float:
        """How far `points` may be off. The fewer cards are hidden, the more inference adds."""
        learnt_points = isinstance(self.critic, CardCritic)
        return max(_SPREAD_BY_TURNS / max(turns_left, 1), 0 if learnt_points else _LEAST_SPREAD)

    def playouts(self) -> RolloutPolicy:
        """Without a critic that values points, they go on to the end."""
        rounds = (
            _ROUNDS_BEFORE_A_CRITIC_OF_CARDS if isinstance(self.critic, CardCritic) else _ROUNDS
        )
        reader = SoftPolicy(self.layers, self.temperature)
        return RolloutPolicy(layers=self.layers, critic=self.critic, rounds=rounds, reader=reader)


def _soft_temperature(logits: Array) -> float:
    logits = np.sort(logits, axis=1)
    logits[:, :-1][logits[:, :-1] == logits[:, 1:]] = -np.inf  # Twins are one choice.
    wanted = _SOFT_ENTROPY * np.log(np.isfinite(logits).sum(axis=1)).mean()
    low, high = -8.0, 8.0
    for _ in range(12):
        middle = (low + high) / 2
        is_softer = entr(softmax(logits / np.exp(middle), axis=1)).sum(axis=1).mean() > wanted
        low, high = (low, middle) if is_softer else (middle, high)
    return float(np.exp(high))


def _predicts_points(critic: Critic, layers: Layers, finished: GameArray, games: Array) -> bool:
    """It may have learnt to value wins instead, or nothing. `games` are [turn, deal]."""
    gains = finished.points - games["points"][..., : finished.players]
    gains = (gains - gains.mean(axis=2, keepdims=True)).reshape(-1, finished.players)
    errors = gains - critic.of_games(layers, finished.setups, games.ravel())
    own = np.arange(len(gains)), games["mover"].ravel()
    return bool(np.square(errors[own]).sum() < _MOST_UNEXPLAINED * np.square(gains[own]).sum())
