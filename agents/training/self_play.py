"""One update: line up the opponents, play whole deals, and hand them to the learner."""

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
from chinese_ten_env.core.seeding import deal_keys
from chinese_ten_env.sim.array import GameArray

from ..global_rngs import seeded_torch
from ..kernels.self_play import dealt_games, play_cards
from ..models.covered_rules import mixed_setups
from ..models.networks import FlatNetwork, MlpNetwork, Network
from ..models.rank_network import RankNetwork
from ..models.trunk import Trunk
from ..models.user_network import UserNetwork
from ..models.weights import Architecture, Weights, find_weights
from ..players.factory import spec_in_class
from ..text import printable
from ..user_code.copies import is_code_spec, load_code
from ..user_code.scope import keeping_working_folder
from .algorithms import learner_class
from .compute import Compute, Diverged
from .config import BUILT_IN_NETWORKS, Config
from .learner import Trajectories
from .opponents import LEARNER, Fixed, Lineup, Opponents, Snapshot
from .optimizer import MuonAdam
from .rewards import Rewards
from .team import Team

_FEWEST_EPISODES = 16
_PAYOFF_DEALS_AT_ONCE = 512


class SelfPlay:
    """Every draw in an update comes from the seed and the update's number, so resuming is exact."""

    def __init__(
        self,
        config: Config,
        resuming: bool = False,
        team: Team | None = None,
    ) -> None:
        self.config, self.compute = config, Compute(config, team)
        self.team = self.compute.team
        self.opponents = Opponents(config)
        self.steps = self.updates = self.episodes = 0
        self.episodes_per_process = max(config.learner["games"] // config.match, _FEWEST_EPISODES)
        self.rewards = Rewards(config)
        self._graph: bytes | None = None
        self._can_export = True

        kind, is_users = (
            learner_class(config.algorithm, config.live),
            is_code_spec(config.algorithm),
        )
        self._scope = load_code(config.algorithm, config.live).scope if is_users else None
        temperature = config.learner.get("temperature", getattr(kind, "temperature", 0))
        with seeded_torch(_torch_seed(np.random.default_rng(config.seed)), self.compute.device):
            self.network = _new_network(config, self.compute, float(temperature))
            if self.network.has_card_critic:
                self.network.critic.is_zero_sum = self.rewards.are_zero_sum
            if config.start_from and not resuming:
                _take_over(self.network, config.start_from)
            wanted = {"payoff": self._payoff} if "payoff" in signature(kind).parameters else {}
            with self._learners_scope():
                settings = msgspec.convert(config.learner, kind.Settings)
                self.learner = kind(self.network, settings, self.compute, **wanted)
        for part in self.learner.parts().values():
            is_users = isinstance(part, torch.optim.Optimizer) and not isinstance(part, MuonAdam)
            if is_users and self.team.size > 1:
                part.register_step_pre_hook(self._average_gradients)  # type: ignore[operator]

    def update(self, progress: float) -> dict[str, float]:
        """Play one batch of deals and learn from it. Returns the learner's figures."""
        team, episodes = self.team, self.episodes_per_process
        # All processes draw the same seating and rules, and so take as many gradient steps.
        rng = shared_rng = np.random.default_rng([self.config.seed, self.updates, 1])
        if team.rank:
            rng = np.random.default_rng([self.config.seed, self.updates, 1, team.rank])
        self.opponents.take_snapshot_if_due(self.network, self.steps)
        rivals = self.learner.rivals() if hasattr(self.learner, "rivals") else []
        lineup = self.opponents.lineup(episodes, shared_rng, rivals)
        keys = deal_keys(self.config.seed, self.episodes + team.rank * episodes + lineup.deals)
        array = self.deal(keys, lineup, shared_rng)
        with self._users_code(_torch_seed(rng)):
            trajectories, decisions = self.play(self.network.eval(), array, lineup, rng)
            self.network.train()
            figures = self.learner.learn(trajectories, progress, rng)
        if not torch.stack([each.isfinite().all() for each in self.network.parameters()]).all():
            raise Diverged("The weights became NaN.")

        margins = array.points - array.points.mean(axis=1, keepdims=True)
        if team.size > 1:
            figures, margins = self._team_means(figures, margins)
        self.opponents.note_results(lineup, margins)
        self.updates += 1
        self.episodes += team.size * episodes
        self.steps += team.size * decisions
        return figures

    def deal(self, keys: Array, lineup: Lineup, rng: np.random.Generator) -> GameArray:
        """Under mixed rules the array has a setup for each game, which only our kernels handle."""
        config, setups = self.config, self.rewards.setup
        if config.other_rules:
            setups = mixed_setups(setups, len(keys), config.other_rules, rng)[lineup.deals]
        return GameArray(dealt_games(keys, setups), setups, config.rules, config.threads)

    def play(
        self, network: Network, array: GameArray, lineup: Lineup, rng: np.random.Generator
    ) -> tuple[Trajectories, int]:
        """Play new games to their end. Also counts the turns at which the learner had a choice."""
        config, players, games = self.config, array.players, len(array.games)
        lengths = players * array.setups["hand_size"]
        turns = config.match * int(lengths.max())
        rewards, seats = np.zeros((turns, games, players), np.float32), np.full((turns, games), -1)
        episodes = rng.spawn(1)[0].integers(1 << 63, size=(games, players))
        # The critic of cards values the flips itself, those of the last round too.
        values_flips = config.network.critic == "cards"
        remove_luck = config.remove_flip_luck and self.rewards.in_points and not values_flips

        seen, choices, cards, decisions = [], [], np.zeros(games, np.int64), 0
        for turn in range(turns):
            mover = array.mover
            seated, ids = lineup.seating[array.all_rows, mover], episodes[array.all_rows, mover]
            has_choice = (mover >= 0) & (turn % lengths < lengths - players)
            decisions += int((has_choice & (seated == LEARNER)).sum())
            is_asked = mover >= 0 if values_flips else has_choice
            if len(rows := np.flatnonzero(is_asked & (seated == LEARNER))):
                seen.append(network.inputs(array, rows) | {"episodes": ids[rows]})
                choices.append(self.learner.choose(network, seen[-1], rng))
                cards[rows], seats[turn, rows] = choices[-1][0], mover[rows]
            for index, rival in enumerate(lineup.rivals):
                if not len(rows := np.flatnonzero(has_choice & (seated == index))):
                    continue
                if isinstance(rival, Fixed):
                    cards[rows] = rival.cards(array, rows, ids[rows], rng)
                else:
                    inputs = rival.network.inputs(array, rows) | {"episodes": ids[rows]}
                    cards[rows] = self.learner.choose(rival.network, inputs, rng)[0]
            if play_cards(array.games, array.setups, cards, remove_luck, rewards[turn]) >= 0:
                raise InputError(f"{config.algorithm} chose an illegal card. Apply the masks.")

        inputs = {name: _joined([part[name] for part in seen]) for name in seen[0]}
        cards, log_probs, values = map(_joined, zip(*choices, strict=True))
        rewards = self.rewards.paid(rewards, array, seats)
        return Trajectories(
            inputs, cards, log_probs, values, rewards, seats, config.gamma
        ), decisions

    def weights(self) -> Weights:
        """What the run plays."""
        if hasattr(self.learner, "mixture"):
            shares, networks = zip(*self.learner.mixture(), strict=True)
            members = [network.weights() for network in networks]
            weights = Weights.mixture(members, np.divide(shares, sum(shares)).tolist())
        else:
            weights = self.network.weights()
        return replace(weights, steps=self.steps, graph=self._graph)

    def export_graph(self) -> None:
        """Export a user's network to ONNX, unless the last graph still plays as it does."""
        if self._can_export and isinstance(self.network, UserNetwork):
            try:
                self._graph = self.network.graph(self._graph)
            except InputError as error:
                self._graph, self._can_export = None, False
                kind = self.config.network.kind
                spec = spec_in_class(self.network.weights(with_tensors=False), "RUN")
                notice = f"{kind}: {error} So its weights play only in the class, as {spec}."
                if ".numpy()" in notice:
                    notice += " Don't call rank_features or history_tokens: name them in `reads`."
                logging.getLogger("chinese_ten").warning(printable(notice))

    def _payoff(
        self, network: Network, rival: Network, deals: int, rng: np.random.Generator
    ) -> float:
        players, total = self.config.players, 0.0
        episodes = max(deals // self.config.match, 1)
        for start in range(0, episodes, _PAYOFF_DEALS_AT_ONCE):
            size = min(episodes - start, _PAYOFF_DEALS_AT_ONCE)
            lineup = Lineup.of([Snapshot(rival, 0)], [size], 0, players)
            array = self.deal(deal_keys(int(rng.integers(1 << 62)), lineup.deals), lineup, rng)
            returns = self.play(network, array, lineup, rng)[0].rewards.sum(0, np.float64)
            total += returns[lineup.seating == LEARNER].sum()
        return float(self.team.mean([total / episodes / players])[0])

    def _average_gradients(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        """Makes a user's optimizer data-parallel, as ours is by itself."""
        self.team.average_gradients(p for group in optimizer.param_groups for p in group["params"])

    def _team_means(
        self, figures: dict[str, float], margins: Array
    ) -> tuple[dict[str, float], Array]:
        """Also averages a user's buffers, such as a batch norm's, and compares the weights."""
        if self.config.network.kind not in BUILT_IN_NETWORKS:
            for buffer in self.network.buffers():
                if buffer.is_floating_point():
                    buffer.copy_(self.team.all_reduce(buffer.double()) / self.team.size)
        names = self.learner.figures
        digest = sum(zlib.crc32(p.numpy(force=True).tobytes()) for p in self.network.parameters())
        means = self.team.mean(np.r_[digest, [float(figures[n]) for n in names], margins.ravel()])
        if means[0] != digest:
            raise InputError(
                "The processes' weights have drifted apart. They must have the same kind of "
                "processor, and the learner must change weights only through the optimizers in "
                "its parts(). Or use --processes 1."
            )
        figures = dict(zip(names, means[1:].tolist(), strict=False))
        return figures, means[1 + len(names) :].reshape(margins.shape)

    @contextmanager
    def _users_code(self, seed: int) -> Iterator[None]:
        """Seeding torch's generator makes threads take turns, so only users' code gets that."""
        with ExitStack() as stack:
            if self.config.users_code or any(each.is_users for each in self.opponents.fixed):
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


def _new_network(config: Config, compute: Compute, temperature: float) -> Network:
    kind, width, depth, critic, history = msgspec.structs.astuple(config.network)
    architecture, rules = Architecture(kind, width, depth, critic), config.rules
    standing = config.match > 1
    network: Network
    if kind == "ranks":
        sees = {"standing": standing, "history": history}
        network = RankNetwork(rules.players, rules, width, depth, critic=critic, **sees)
    elif kind == "mlp":
        network = MlpNetwork(architecture, rules, standing, history)
    else:
        code = load_code(kind, config.live)
        network = UserNetwork(code.value, architecture, rules, standing, history, code.scope.active)
        network.try_out()
    if history and isinstance(network, FlatNetwork) and not network.uses_features:
        raise InputError(
            f"network.history adds to rank_features, which {kind} does not read. Leave it out."
        )
    for part in (network, getattr(network, "critic", None)):
        if isinstance(part, Trunk):
            part.compiled = compute.compiles_trunk
    network.temperature, network.all_rules = temperature, config.other_rules > 0
    # A sampled policy plays all its legal cards, and the critic of cards values them all.
    network.merges_twins = not temperature and critic != "cards"
    return network.to(compute.device)


def _take_over(network: Network, spec: str) -> None:
    """Copy the weights into the network. Parts of a critic that they lack stay random."""
    weights = find_weights(spec, network.rules.players)
    for name, tensor in network.state_dict().items():
        if name in weights.tensors and weights.tensors[name].shape == tensor.shape:
            tensor.copy_(torch.tensor(weights.tensors[name]))
        elif name == "first.weight" and weights.standing != network.standing:
            # The standing's columns come last. New ones start at 0, so play is as it was.
            shared = torch.tensor(weights.tensors[name])[:, : tensor.shape[1]]
            tensor.zero_()[:, : shared.shape[1]] = shared
        elif not name.startswith("critic"):
            raise InputError(f"{spec} does not fit this network at {name}.")


def _joined(parts: Any) -> Any:
    return torch.cat(parts) if torch.is_tensor(parts[0]) else np.concatenate(parts)


def _torch_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 62))
