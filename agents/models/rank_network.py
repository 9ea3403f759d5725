"""Our network: DeepSets over the 13 ranks. kernels/network.py has the same network, for play."""

import os
from typing import Any, Self

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import InputError, flag, naming, one_of, whole_number
from chinese_ten_env.core.rules import RulesLike, resolve_rules
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array
from chinese_ten_env.sim.array import GameArray, Rows

from ..global_rngs import seeded_torch
from ..kernels.critic import CRITIC_WIDTH
from ..kernels.dense import LANES
from ..kernels.hidden import hidden_size
from ..kernels.scripts import GREEDY, script_scores
from ..kernels.self_play import SEEN
from ..kernels.tenths import write_values
from .card_critic import CardCritic
from .features import (
    awaits_pick,
    observation_rows,
    rank_inputs,
    rules_signature,
)
from .networks import Network, Output, load_tensors
from .trunk import CriticHead, Trunk
from .weights import Architecture, Weights, find_weights, require_replaceable_weights


class RankNetwork(Network, Trunk):
    """The trunk gives each rank a base and a slope, and a card's logit is base + slope x value.

    So suits of equal value are alike from the start. Further pairs of heads give, in the same way,
    the logits that each other seat holds a card.
    """

    card_values: Tensor

    def __init__(
        self,
        players: int = 2,
        rules: RulesLike = "standard",
        width: int = 48,
        depth: int = 1,
        *,
        critic: str = "observation",
        standing: bool = False,
        history: bool = False,
    ) -> None:
        """The critics "hidden" and "cards" are asymmetric: only `train` can give them their inputs.

        With `standing` the network also sees how the match stands, and with `history` what each
        earlier play says about the hands.
        """
        width, depth = whole_number("width", width, LANES, 1024), whole_number("depth", depth, 1, 8)
        if width % LANES:
            raise InputError(f"width must be a multiple of {LANES}, such as 48, not {width}.")
        critic = one_of("critic", critic, ("observation", "hidden", "cards"))
        rules = resolve_rules(rules, players)
        options = flag("standing", standing), flag("history", history)
        super().__init__(Architecture("ranks", width, depth, critic), rules, *options)
        self._signature = rules_signature(rules)

        self._add_trunk(self.feature_size, width, depth, rules)
        self.heads = nn.Linear(width, 2 * rules.players)
        self.heads.weight.data *= 0.05
        if critic == "cards":
            self.critic = CardCritic(self.feature_size, width, depth, rules)
        else:
            self.critic_own = nn.Linear(width, CRITIC_WIDTH, bias=not self.sees_hidden)
            if self.sees_hidden:
                self.critic_hidden = nn.Linear(hidden_size(rules.players), CRITIC_WIDTH)
            self.critic_value = nn.Sequential(
                nn.Linear(CRITIC_WIDTH, 2 * CRITIC_WIDTH), nn.ReLU(), nn.Linear(2 * CRITIC_WIDTH, 1)
            )
        values = np.empty(DECK_SIZE, np.int64)
        write_values(make_setup(rules)[0], self.history, values)
        self.register_buffer("card_values", torch.tensor(values[None]).byte(), persistent=False)

    @classmethod
    def load(cls, source: str | os.PathLike[str], players: int | None = None) -> Self:
        """From the agent "ppo", for these `players`, or from a run folder or a weights file."""
        weights = find_weights(source, players)
        with naming(source):
            return cls.of(weights)

    @classmethod
    def of(cls, weights: Weights) -> Self:
        kind, width, depth, critic, _ = msgspec.structs.astuple(weights.network)
        if kind != "ranks":
            raise InputError(f"It holds a network of kind {kind}. Play it with make_agent.")
        with seeded_torch():  # The constructor draws weights.
            rules, sees = weights.rules, {"standing": weights.standing, "history": weights.history}
            network = cls(rules.players, rules, width, depth, critic=critic, **sees)
        try:
            load_tensors(network, weights.tensors)
        except RuntimeError:
            raise InputError("It does not fit its own header. Copy it again.") from None
        network.steps, network.temperature = weights.steps, weights.temperature
        network.all_rules = weights.all_rules
        return network

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a weights file, whose path is then an agent spec."""
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise InputError("The network holds NaN or infinity, so it was not saved.")
        require_replaceable_weights(path, "ranks")
        self.weights().save(path)

    def forward(self, observations: Any) -> Output:
        """Logits[..., 52], unmasked, and values[...], from observations or their `rank_features`.

        It does not learn picks: for an observation that awaits one, a logit is the match's worth.
        """
        size, device = self.feature_size, self.card_values.device
        given, rows = tuple(getattr(observations, "shape", ())), None
        if given[-2:-1] == (RANKS,) and given[-1] != OBSERVATION_SIZE:
            if given[-1] != size:
                raise InputError(
                    f"This network takes {size} features, not {given[-1]}. Give it observations of "
                    f"{self.rules.players} players, or rank_features(observations, "
                    f"standing={self.standing}, history={self.history})."
                )
            features, shape = torch.as_tensor(observations, device=device), given[:-2]
            inputs = {"features": features.reshape(-1, RANKS, size)}
        else:
            rows, shape = observation_rows(observations)
            weights = self.weights(with_tensors=False)
            weights.require_observed_rules("This network", rows, self._signature)
            arrays = rank_inputs(rows, self.standing, self.history)
            inputs = {name: torch.as_tensor(each, device=device) for name, each in arrays.items()}
        logits, values = self.outputs(inputs)[:2]
        if rows is not None and (picks := awaits_pick(rows)).any():
            every_card = np.ones((picks.sum(), DECK_SIZE), np.int8)
            worth = script_scores(GREEDY, rows[picks], every_card)
            logits[torch.from_numpy(picks)] = torch.from_numpy(worth).to(device)
        return Output(
            logits.view(*shape, DECK_SIZE), None if values is None else values.view(shape)
        )

    def inputs(self, array: GameArray, rows: Rows) -> dict[str, Array]:
        return self._rank_inputs(array, rows, self.sees_hidden, self.learns_beliefs)

    def _outputs(self, inputs: dict[str, Tensor]) -> Output:
        has_beliefs = "holders" in inputs and torch.is_grad_enabled()
        used = self.heads.out_features if has_beliefs else 2
        by_place, values, mean_values = self._run_trunk(
            inputs["features"],
            (self.heads.weight, self.heads.bias),
            used,
            inputs.get("card_values", self.card_values),
            self._critic_head(inputs),
        )
        logits, belief_loss = by_place[:, 0] if has_beliefs else by_place.squeeze(1), None
        if has_beliefs:
            with_stock = functional.pad(by_place[:, 1:], (0, 0, 1, 0))  # The stock's logit is 0.
            holders = inputs["holders"].long()
            belief_loss = functional.cross_entropy(with_stock, holders, ignore_index=SEEN)
        return Output(logits, values, belief_loss, mean_values)

    def _critic_head(self, inputs: dict[str, Tensor]) -> CriticHead | None:
        """None unless the critic is a head on the policy's trunk, and has its inputs."""
        first: tuple[Tensor, Tensor | None, Tensor, Tensor, Tensor]
        if self.architecture.critic == "observation":
            own = self.critic_own
            first = inputs["features"][:, :, :0], None, own.weight, own.weight[:, :0], own.bias
        elif self.sees_hidden and "hidden" in inputs:
            hidden, flips = self.critic_hidden, inputs.get("other_flips")
            first = inputs["hidden"], flips, self.critic_own.weight, hidden.weight, hidden.bias
        else:
            return None
        layers: Any = self.critic_value
        second, _, last = layers
        return CriticHead(*first, second.weight, second.bias, last.weight, last.bias)
