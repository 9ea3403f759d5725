"""What a search takes from a script or a network: priors, a model of the others, and playouts."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import entr, softmax

from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import DealPool, deal_keys
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.sim.array import GameArray

from ..kernels.critic import CardCritic, Critic
from ..kernels.likelihood import NetworkModel
from ..kernels.network import Layers
from ..kernels.playouts import RolloutPolicy
from ..kernels.scripts import COUNTER, GREEDY, script_scores
from ..models.features import totals_of
from ..models.inference import critic_of, rank_layers
from ..models.weights import SHIPPED, shipped_weights
from .asking import Policy, as_policy
from .network import NetworkPlayer
from .posterior import Opponents, SeatModel

_POINTS_PER_COUNTER_SCORE = 0.2
_CALIBRATION_DEALS = 48
_MODEL_ENTROPY = 0.25
"""The quick model's entropy, as a share of a uniform policy's."""
_ODDS_OF_A_NETWORK, _ODDS_OF_A_SCRIPT = 1.5, 1.0
"""That an unknown seat is exactly the guide's network or a shipped one, or `greedy` or `counter`.
The quick model's types have 2.1 in all."""
_POINTS_PER_LOGIT = {2: 0.25, 3: 0.39, 4: 0.46}
"""By players: the slope of playouts' gaps on logit / temperature, for a deck of 210 points."""
# From regressing true gaps on the search's. Only `qpg` trains logits that measure points.
_SPREAD_BY_TURNS, _LEAST_SPREAD = 8, 0.8
_MOST_CARDS_WORTH_A_SEARCH = 10
_MOST_UNEXPLAINED_VARIANCE = 0.8
# With fewer rounds a critic's errors still show. More cost more time than they gain.
_ROUNDS, _ROUNDS_BEFORE_A_CRITIC_OF_CARDS = 2, 1


class Guide:
    """The guide of `search`, with no network: `counter` gives the priors and plays out."""

    samples, z_score = 5000, 2.5
    opponents = Opponents()
    rollout: Policy = RolloutPolicy(COUNTER)

    def priors(self, observations: Array, masks: Array) -> Array:
        """Each card's prior worth in points, up to a constant in each row."""
        return np.float32(_POINTS_PER_COUNTER_SCORE) * script_scores(COUNTER, observations, masks)

    def spread(self, turns_left: int) -> float:
        """The standard deviation of a true gap around its prior, for a deck of 210 points."""
        return 1.1


class NetworkGuide(Guide):
    """Each learner has its own scale of logits and values, so it calibrates on fixed deals."""

    samples, z_score = 600, 2.0
    critic: Critic | CardCritic | None = None

    def __init__(self, network: NetworkPlayer, rules: CompleteRules) -> None:
        self._network, self._players = network, rules.players
        own = rules if network.weights.any_game else network.weights.rules
        keys = deal_keys(0, np.arange(_CALIBRATION_DEALS), DealPool.TUNING)
        array = GameArray.dealt(keys, make_setup(own, auto_capture=True), own)
        logits, positions = [], []
        for _ in range(own.stock_size):
            positions.append(array.games.copy())
            logits.append(network.logits_of(*array.observe(array.all_rows)))
            array.apply(array.all_rows, logits[-1].argmax(axis=1))
        self.temperature = _model_temperature(np.concatenate(logits))

        self.rollout = policy = as_policy(network, network.name, rules)
        if isinstance(policy, RolloutPolicy) and (layers := policy.layers):
            model: NetworkModel | None = NetworkModel(layers, self.temperature)
            critic, games = (
                critic_of(network.weights),
                np.stack(positions[: -rules.players] or positions),
            )
            if critic and _predicts_points(critic, layers, array, games):
                of_cards = isinstance(critic, CardCritic)
                rounds = _ROUNDS_BEFORE_A_CRITIC_OF_CARDS if of_cards else _ROUNDS
                self.critic, self.rollout = critic, replace(policy, critic=critic, rounds=rounds)
        else:  # The quick model needs a rank network.
            model = default_guide(rules).opponents.network
        if model:
            shipped = (shipped_weights(name, rules.players) for name in SHIPPED)
            others = [each for each in shipped if each is not network.weights and each.plays(rules)]
            policies = [policy, *(RolloutPolicy(layers=rank_layers(each)) for each in others)]
            scripts = [(_ODDS_OF_A_SCRIPT, RolloutPolicy(each)) for each in (GREEDY, COUNTER)]
            seat = SeatModel([*((_ODDS_OF_A_NETWORK, each) for each in policies), *scripts])
            self.opponents = Opponents(model, [seat] * (rules.players - 1))

    def priors(self, observations: Array, masks: Array) -> Array:
        slope = _POINTS_PER_LOGIT[self._players] / self.temperature / 210
        logits = self._network.logits_of(observations, masks)
        return np.asarray(logits * slope * totals_of(observations)[:, None], np.float32)

    def spread(self, turns_left: int) -> float:
        """Inference adds more as fewer cards are hidden."""
        spread = _SPREAD_BY_TURNS / max(turns_left, 1)
        if not isinstance(self.critic, CardCritic):
            return max(spread, _LEAST_SPREAD)
        # Early in a deal, search does not improve on a network with a critic of cards.
        return spread if turns_left <= _MOST_CARDS_WORTH_A_SEARCH * self._players else 0.0


@lru_cache(maxsize=64)
def default_guide(rules: CompleteRules) -> Guide:
    """The guide of `expert` or, under rules that it does not play, of `search`."""
    weights = shipped_weights("ppo", rules.players)
    return NetworkGuide(NetworkPlayer("ppo", weights), rules) if weights.plays(rules) else Guide()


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


def _predicts_points(
    critic: Critic | CardCritic, layers: Layers, finished: GameArray, games: Array
) -> bool:
    """A critic may have learnt to predict wins instead, or nothing. `games` are [turn, deal]."""
    gains = finished.points - games["points"][..., : finished.players]
    gains = (gains - gains.mean(axis=2, keepdims=True)).reshape(-1, finished.players)
    errors = gains - critic.of_games(layers, finished.setups, games.ravel())
    own = np.arange(len(gains)), games["mover"].ravel()
    return bool(
        np.square(errors[own]).sum() < _MOST_UNEXPLAINED_VARIANCE * np.square(gains[own]).sum()
    )
