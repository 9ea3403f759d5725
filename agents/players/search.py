"""`search` and `expert`."""

import numpy as np

from chinese_ten_env.engine.state import STATE, Array

from ..kernels.critic import make_critic_workspace
from ..kernels.network import make_workspace, write_beliefs
from ..kernels.playouts import play_out_by_network, play_out_by_script
from ..kernels.worlds import doubt_passed_cards
from .base import Masks, Observations, Scores, Seeds
from .lookahead import LookaheadPlayer, Position
from .network import NetworkPlayer, critic_layers, rank_layers
from .scripted import ScriptedPlayer
from .weights import Weights

SEARCH_SAMPLES = 5000
EXPERT_SAMPLES = 3000

# After one round the critic's errors still show; a third costs more than it corrects.
_ROUNDS_BEFORE_THE_CRITIC = 2
_POINTS_PER_COUNTER_SCORE = 0.2
# The slope of playouts' gaps on the shipped networks' logits, by the number of players.
_POINTS_PER_LOGIT = {2: 0.18, 3: 0.25, 4: 0.33}


class SearchPlayer(LookaheadPlayer):
    """No network: `counter` makes the first guess and plays the samples out."""

    prior_spread = 1.1
    doubt = 2.5

    def __init__(self, name: str, samples: int, seed: int | None) -> None:
        super().__init__(name, samples, seed)
        self._counter = ScriptedPlayer("counter")

    def _priors(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        return _POINTS_PER_COUNTER_SCORE * self._counter._scores(observations, masks, seeds)

    def _infer(self, position: Position) -> None:
        doubt_passed_cards(position.games, position.setups, position.weights)

    def _play_out(self, position: Position, worlds: Array, cards: Array) -> Array:
        margins = np.empty((len(cards), len(worlds)))
        play_out_by_script(position.setups, np.empty(1, STATE), worlds, cards, margins)
        return margins


class ExpertPlayer(LookaheadPlayer):
    """The network makes the first guess, infers the other hands, and plays the samples out."""

    prior_spread = 0.8
    doubt = 2.0

    def __init__(self, name: str, weights: Weights, samples: int, seed: int | None) -> None:
        super().__init__(name, samples, seed)
        self._network, self._layers = NetworkPlayer(name, weights), rank_layers(weights)
        self._critic = critic_layers(weights)
        self._points_per_logit = _POINTS_PER_LOGIT[weights.rules.players or 0]

    def _priors(self, observations: Observations, masks: Masks, seeds: Seeds) -> Scores:
        return self._points_per_logit * self._network._scores(observations, masks, seeds)

    def _infer(self, position: Position) -> None:
        work = make_workspace(self._layers)
        write_beliefs(position.games, position.setups, self._layers, work, position.weights)

    def _play_out(self, position: Position, worlds: Array, cards: Array) -> Array:
        margins, work = np.empty((len(cards), len(worlds))), make_workspace(self._layers)
        critic_work = make_critic_workspace(self._critic, len(self._layers.first_bias))
        network = (self._layers, work, self._critic, critic_work, _ROUNDS_BEFORE_THE_CRITIC)
        play_out_by_network(*network, position.setups, np.empty(1, STATE), worlds, cards, margins)
        return margins
