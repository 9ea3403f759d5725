"""One update after another: line up opponents, play deals, and hand them to the learner."""

import msgspec
import numpy as np
import torch

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import deal_keys
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.sim.array import GameArray

from ..models.networks import MlpNetwork, Network, tensors_of
from ..models.rank_network import RankNetwork
from ..models.user_network import UserNetwork
from ..models.weights import Architecture, Weights
from .algorithms import learner_class
from .collecting import collect
from .compute import Compute, Diverged
from .config import Config
from .opponents import Opponents
from .settings import rules_of, starting_weights


class SelfPlay:
    """Every draw in an update comes from the seed and the update's number, so resuming is exact."""

    def __init__(self, config: Config, resuming: bool = False) -> None:
        self.config, self.rules = config, rules_of(config)
        if self.rules.hand_size < 2:
            raise InputError("With hands of one card there is no choice to learn. Raise hand_size.")
        self.compute = Compute(config)
        self.steps = self.updates = 0
        self.opponents = Opponents(config.opponents, self.rules)
        self._setups = make_setup(self.rules, reward=config.reward, auto_capture=True)
        with self.compute.seeded(np.random.default_rng(config.seed)):
            self.network = _network(config, self.rules).to(self.compute.device)
            if config.start_from and not resuming:
                self._start_from(starting_weights(config.start_from, config.players))
            kind = learner_class(config.algorithm)
            self.learner = kind(self.network, config.learner_settings, self.compute)

    def update(self, progress: float) -> dict[str, float]:
        """Play one batch of deals and learn from it, `progress` of the way through the run."""
        rng = np.random.default_rng([self.config.seed, self.updates, 1])
        games = self.config.learner_settings.games
        self.opponents.take_snapshot_if_due(self.network, self.steps)
        lineup = self.opponents.lineup(games, rng)
        keys = deal_keys(self.config.seed, self.updates * games + lineup.deals)
        array = GameArray.dealt(keys, self._setups, self.rules)
        with self.compute.seeded(rng):
            trajectories = collect(
                self.learner, self.network.eval(), array, lineup, self.config, rng
            )
            self.network.train()
            figures = self.learner.learn(trajectories, progress, rng)
        if not all(parameter.isfinite().all() for parameter in self.network.parameters()):
            raise Diverged("The weights became NaN.")
        self.opponents.note_results(lineup, array.margins)
        self.updates += 1
        self.steps += len(trajectories.cards)
        return figures

    def weights(self) -> Weights:
        tensors = tensors_of(self.network)
        return Weights(tensors, self.network.architecture, self.rules, True, self.steps)

    def _start_from(self, weights: Weights) -> None:
        """Take over `weights`. Parts of a critic that they lack stay as they were drawn."""
        own = self.network.state_dict()
        for name, tensor in own.items():
            if name in weights.tensors and weights.tensors[name].shape == tensor.shape:
                tensor.copy_(torch.tensor(weights.tensors[name]))
            elif not name.startswith("critic"):
                raise InputError(f"{self.config.start_from} does not fit this network at {name}.")


def _network(config: Config, rules: CompleteRules) -> Network:
    architecture = Architecture(**msgspec.structs.asdict(config.network))
    if architecture.kind == "ranks":
        return RankNetwork(
            rules.players, rules, architecture.width, architecture.depth, critic=architecture.critic
        )
    if architecture.kind == "mlp":
        return MlpNetwork(architecture)
    network = UserNetwork(architecture, rules)
    network.try_out(GameArray.dealt(deal_keys(0, np.arange(3)), make_setup(rules), rules))
    return network
