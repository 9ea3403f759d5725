"""One update after another: line up opponents, play deals, and hand them to the learner."""

import logging
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from inspect import signature
from typing import Any

import msgspec
import numpy as np
import torch

from chinese_ten_env.core.errors import InputError, describe_error
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import deal_keys
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.sim.array import GameArray

from ..global_rngs import seeded_torch
from ..models.networks import MlpNetwork, Network, tensors_of
from ..models.rank_network import RankNetwork
from ..models.user_network import UserNetwork
from ..models.weights import Architecture, Weights, find_weights
from ..text import printable
from ..user_code.copies import load_code
from ..user_code.scope import keeping_working_folder
from .algorithms import ALGORITHMS, learner_class
from .collecting import collect
from .compute import Compute, Diverged
from .config import BUILT_IN_NETWORKS, Config
from .live_agents import LiveAgents
from .memory import require_memory
from .opponents import Lineup, Opponents, Snapshot
from .optimizer import Descent
from .team import Team

_FEWEST_GAMES = 16
_PAYOFF_DEALS_AT_ONCE = 512


class SelfPlay:
    """Every draw in an update comes from the seed and the update's number, so resuming is exact."""

    def __init__(
        self,
        config: Config,
        resuming: bool = False,
        live: LiveAgents | None = None,
        team: Team | None = None,
    ) -> None:
        self.config, self.rules = config, config.rules
        if self.rules.hand_size < 2:
            raise InputError("With hands of one card there is no choice to learn. Raise hand_size.")
        self.compute = Compute(config, team)
        self.team = self.compute.team
        if self.compute.device.type == "cpu":
            require_memory(config, self.rules)
        self.steps = self.updates = self.episodes = 0
        self._graph: bytes | None = None
        self._can_export = config.network.kind not in BUILT_IN_NETWORKS
        self.opponents = Opponents(config.opponents, self.rules, live or LiveAgents())
        reward = "dense" if config.reward == "match" else config.reward
        self._setups = make_setup(self.rules, config.match, reward, auto_capture=True)
        kind = learner_class(config.algorithm)
        self._scope = None if config.algorithm in ALGORITHMS else load_code(config.algorithm).scope
        self._temperature = float(
            config.learner.get("temperature", getattr(kind, "temperature", 0))
        )

        with seeded_torch(_torch_seed(np.random.default_rng(config.seed)), self.compute.device):
            self.network = _network(config, self.rules).to(self.compute.device)
            # A sampled policy plays from all legal cards, so it must learn among them all.
            self.network.merges_twins = not self._temperature
            if config.start_from and not resuming:
                self._start_from(find_weights(config.start_from, config.players))
            wanted = {"payoff": self._payoff} if "payoff" in signature(kind).parameters else {}
            with self._learners_scope():
                settings = msgspec.convert(config.learner, kind.Settings)
                self.learner = kind(self.network, settings, self.compute, **wanted)
        if self.team.size > 1:
            self._average_before_each_step()

    @property
    def episodes_per_process(self) -> int:
        return int(max(self.config.learner["games"] // self.config.match, _FEWEST_GAMES))

    def update(self, progress: float) -> dict[str, float]:
        """Play one batch of deals and learn from it, `progress` of the way through the run."""
        # All processes draw the same seating and rules, and so take as many gradient steps.
        rng = shared_rng = np.random.default_rng([self.config.seed, self.updates, 1])
        games, team, lineup = self.episodes_per_process, self.team, None
        if team.rank:
            rng = np.random.default_rng([self.config.seed, self.updates, 1, team.rank])
        if hasattr(self.learner, "play_and_learn"):
            keys, margins = self._keys(np.arange(games)), np.empty(0)
            figures, decisions = self.learner.play_and_learn(keys, progress, shared_rng, rng)
        else:
            self.opponents.take_snapshot_if_due(self.network, self.steps)
            lineup = self.opponents.lineup(
                games, shared_rng, getattr(self.learner, "rivals", list)()
            )
            figures, decisions, margins = self._collect_and_learn(lineup, progress, rng)
        if not torch.stack([each.isfinite().all() for each in self.network.parameters()]).all():
            raise Diverged("The weights became NaN.")
        if team.size > 1:
            figures, margins = self._pooled(figures, margins)
        if lineup:
            self.opponents.note_results(lineup, margins)
        self.updates += 1
        self.episodes += team.size * games
        self.steps += team.size * decisions
        return figures

    def _keys(self, deals: Array) -> Array:
        """Of this process's deals in this update."""
        first = self.episodes + self.team.rank * self.episodes_per_process
        return deal_keys(self.config.seed, first + deals)

    def _collect_and_learn(
        self, lineup: Lineup, progress: float, rng: np.random.Generator
    ) -> tuple[dict[str, float], int, Array]:
        """The learner's figures, the number of its decisions, and the margins[game, seat]."""
        array = GameArray.dealt(self._keys(lineup.deals), self._setups, self.rules)
        with self._users_code(_torch_seed(rng)):
            trajectories = collect(
                self.learner, self.network.eval(), array, lineup, self.config, rng
            )
            self.network.train()
            figures = self.learner.learn(trajectories, progress, rng)
        return figures, len(trajectories.cards), array.margins

    def _pooled(self, figures: dict[str, float], margins: Array) -> tuple[dict[str, float], Array]:
        """The team's means. Buffers, such as a batch norm's, become its means too."""
        if self.config.network.kind not in BUILT_IN_NETWORKS:
            for buffer in self.network.buffers():
                if buffer.is_floating_point():
                    buffer.copy_(self.team.total(buffer.double()) / self.team.size)
        names = self.learner.figures
        digest = sum(
            zlib.crc32(each.numpy(force=True).tobytes()) for each in self.network.parameters()
        )
        means = self.team.mean(np.r_[digest, [float(figures[n]) for n in names], margins.ravel()])
        if means[0] != digest:
            raise InputError(
                "The processes' weights have drifted apart. They must have the same kind of "
                "processor, and the learner must change weights only through the optimizers in "
                "its parts(). Or use --processes 1."
            )
        pooled = dict(zip(names, means[1:].tolist(), strict=False))
        return pooled, means[1 + len(names) :].reshape(margins.shape)

    def _average_before_each_step(self) -> None:
        """So that any learner is data-parallel. `Descent` does it itself, before it clips."""

        def average(optimizer: Any, *_: object) -> None:
            listed = (each for group in optimizer.param_groups for each in group["params"])
            self.team.average_gradients(getattr(optimizer, "parameters", listed))

        for part in self.learner.parts().values():
            if isinstance(part, torch.optim.Optimizer) and not isinstance(part, Descent):
                part.register_step_pre_hook(average)

    def weights(self) -> Weights:
        """What the run plays."""
        if not hasattr(self.learner, "mixture"):
            return replace(self._weights_of(self.network), graph=self._graph)
        shares, networks = zip(*self.learner.mixture(), strict=True)
        members = [self._weights_of(network) for network in networks]
        mixture = Weights.mixture(members, np.divide(shares, sum(shares)).tolist())
        return replace(mixture, graph=self._graph)

    def export_graph(self) -> None:
        """Of a user's network, unless the last graph still plays as the network does."""
        if self._can_export and isinstance(self.network, UserNetwork):
            try:
                self._graph = self.network.graph(self._graph)
            except InputError as error:
                self._graph, self._can_export = None, False
                kind = self.config.network.kind
                notice = f"{kind}: {error} So its weights play only in the class, as {kind}=RUN."
                logging.getLogger("chinese_ten").warning(printable(notice))

    def _weights_of(self, network: Network) -> Weights:
        plain = tensors_of(network), network.architecture, self.rules, True, self.steps
        sees = network.standing, network.history, network.all_rules
        return Weights(*plain, self._temperature, (), *sees)

    @contextmanager
    def _users_code(self, seed: int) -> Iterator[None]:
        """Our own code draws nothing from torch in an update, so threads need not take turns."""
        is_ours = not self.config.runs_users_code
        with ExitStack() as stack:
            if not (is_ours and all(rival.entrant.player for rival in self.opponents.fixed)):
                stack.enter_context(seeded_torch(seed, self.compute.device))
                stack.enter_context(keeping_working_folder())
            stack.enter_context(self._learners_scope())
            yield

    @contextmanager
    def _learners_scope(self) -> Iterator[None]:
        try:
            with self._scope.active() if self._scope else nullcontext():
                yield
        except SystemExit as error:
            raise InputError(
                f"{self.config.algorithm} called for an exit: {describe_error(error)}. "
                "To stop a run, return False from a callback."
            ) from error

    def _payoff(
        self, network: Network, rival: Network, deals: int, rng: np.random.Generator
    ) -> float:
        players, total = self.rules.players, 0.0
        episodes = max(deals // self.config.match, 1)
        for start in range(0, episodes, _PAYOFF_DEALS_AT_ONCE):
            size = min(episodes - start, _PAYOFF_DEALS_AT_ONCE)
            lineup = Lineup.of([Snapshot(rival, 0)], [size], 0, players)
            keys = deal_keys(int(rng.integers(1 << 62)), lineup.deals)
            array = GameArray.dealt(keys, self._setups, self.rules)
            total += collect(self.learner, network, array, lineup, self.config, rng).total_reward()
        return float(self.team.mean([total / episodes / players])[0])

    def _start_from(self, weights: Weights) -> None:
        """Take over `weights`. Parts of a critic that they lack stay as they were drawn."""
        own = self.network.state_dict()
        for name, tensor in own.items():
            if name in weights.tensors and weights.tensors[name].shape == tensor.shape:
                tensor.copy_(torch.tensor(weights.tensors[name]))
            elif name == "first.weight" and weights.standing != self.network.standing:
                # The standing's columns come last. New ones start at 0, so play is as it was.
                shared = torch.tensor(weights.tensors[name])[:, : tensor.shape[1]]
                tensor.zero_()[:, : shared.shape[1]] = shared
            elif not name.startswith("critic"):
                raise InputError(f"{self.config.start_from} does not fit this network at {name}.")


def _torch_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 62))


def _network(config: Config, rules: CompleteRules) -> Network:
    kind, width, depth, critic, history = msgspec.structs.astuple(config.network)
    if kind == "ranks":
        sees = {"standing": config.match > 1, "history": history}
        return RankNetwork(rules.players, rules, width, depth, critic=critic, **sees)
    architecture = Architecture(kind, width, depth, critic)
    if kind == "mlp":
        return MlpNetwork(architecture)
    thing, scope, _ = load_code(kind)
    network = UserNetwork(thing, architecture, rules, scope.active)
    network.try_out(GameArray.dealt(deal_keys(0, np.arange(3)), make_setup(rules), rules))
    return network
