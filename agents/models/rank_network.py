"""Our network: DeepSets over the 13 ranks. kernels/network.py has the same network, for play."""

import os
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import InputError, flag, one_of, whole_number
from chinese_ten_env.core.machine import run_split
from chinese_ten_env.core.rules import CompleteRules, RulesLike, resolve_rules
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.matching import RANKS, partner
from chinese_ten_env.engine.state import Array
from chinese_ten_env.sim.array import GameArray, Rows

from ..global_rngs import seeded_torch
from ..kernels.critic import CRITIC_WIDTH, FLIPPED, HEAD_SCALE, HEADS, PLAYED
from ..kernels.dense import LANES
from ..kernels.features import make_scratch
from ..kernels.hidden import hands_size, hidden_size
from ..kernels.network import POOLING
from ..kernels.scripts import GREEDY, script_scores
from ..kernels.self_play import NEXT_FLIP, SEEN, write_inputs_of_rows
from ..kernels.tenths import ONE, write_values
from .features import (
    awaits_pick,
    count_features,
    features_and_values,
    observation_rows,
    rules_signature,
)
from .networks import Network, Output, legal_log_probs, load_tensors
from .trunk import CriticHead, Trunk
from .weights import Architecture, find_weights, require_replaceable_weights

_ROWS_WORTH_A_THREAD = 256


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
        super().__init__(Architecture("ranks", width, depth, critic), rules)
        self.standing, self.history = flag("standing", standing), flag("history", history)
        self._signature = rules_signature(rules)

        self._add_trunk(count_features(rules.players, standing, history), width, depth, rules)
        self.heads = nn.Linear(width, 2 * rules.players)
        self.heads.weight.data *= 0.05
        if critic == "cards":
            self.critic = CardCritic(self.first.in_features, width, depth, rules)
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
        """From "ppo", a run folder or a weights file. `players` chooses among the shipped three."""
        weights = find_weights(source, players)
        kind, width, depth, critic, _ = msgspec.structs.astuple(weights.network)
        if kind != "ranks":
            raise InputError(f"{source} holds a network of kind {kind}. Play it with make_agent.")
        with seeded_torch():  # The constructor draws weights.
            rules, sees = weights.rules, {"standing": weights.standing, "history": weights.history}
            network = cls(rules.players, rules, width, depth, critic=critic, **sees)
        try:
            load_tensors(network, weights.tensors)
        except RuntimeError:
            raise InputError(f"{source} does not fit its own header. Copy it again.") from None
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
        size, device = self.first.in_features, self.card_values.device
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
            arrays = features_and_values(rows, self.standing, self.history)
            features, values = (torch.as_tensor(array, device=device) for array in arrays)
            inputs = {"features": features, "card_values": values}
        logits, values = self.outputs(inputs)[:2]
        if rows is not None and (picks := awaits_pick(rows)).any():
            every_card = np.ones((picks.sum(), DECK_SIZE), np.int8)
            worth = script_scores(GREEDY, rows[picks], every_card)
            logits[torch.from_numpy(picks)] = torch.from_numpy(worth).to(device)
        return Output(
            logits.view(*shape, DECK_SIZE), None if values is None else values.view(shape)
        )

    def inputs(self, array: GameArray, rows: Rows) -> dict[str, Array]:
        def room(is_needed: bool, *shape: int, dtype: type = np.int8) -> Array:
            return np.empty((len(rows), *shape[:-1], shape[-1] * is_needed), dtype)

        players, by_cards = array.players, self.architecture.critic == "cards"
        inputs = {
            "features": room(True, RANKS, self.first.in_features),
            "masks": room(True, DECK_SIZE),
            "card_values": room(by_cards or self.all_rules, DECK_SIZE, dtype=np.uint8),
            "hidden": room(self.sees_hidden, RANKS, hidden_size(players)),
            "other_flips": room(
                self.sees_hidden and self.flip_samples > 0, self.flip_samples, players
            ),
            "hands": room(by_cards, RANKS, hands_size(players)),
            "flips": room(by_cards, DECK_SIZE),
            "holders": room(self.learns_beliefs, DECK_SIZE),
        }
        shared = array.games, array.setups, self.merges_twins
        by_row = rows, room(True, *make_scratch().shape, dtype=np.int64), *inputs.values()
        run_split(write_inputs_of_rows, shared, by_row, array.threads, _ROWS_WORTH_A_THREAD)
        inputs["masks"] = inputs["masks"].view(np.bool_)
        return {name: each for name, each in inputs.items() if each.shape[-1]}

    def outputs(self, inputs: dict[str, Tensor]) -> Output:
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
        if "hands" in inputs:
            policy = legal_log_probs(logits.detach(), inputs["masks"]).softmax(dim=1)
            values = self.critic(inputs).of_policy(policy)[:, 0]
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


class CardCritic(Trunk):
    """The critic of cards. It sees every hand but not the order of the stock, and values each card
    that the mover may play or flip. kernels/critic.py has the same critic, for search.
    """

    partners: Tensor

    def __init__(self, features: int, width: int, depth: int, rules: CompleteRules) -> None:
        super().__init__()
        self._add_trunk(features + hands_size(rules.players), width, depth, rules)
        self.heads = nn.Parameter(torch.zeros(HEADS, rules.players, width))
        self.heads_bias = nn.Parameter(torch.zeros(HEADS * rules.players))
        partners = torch.tensor([partner(rank) for rank in range(RANKS)])
        self.register_buffer("partners", partners, persistent=False)

    def forward(self, inputs: dict[str, Tensor]) -> "Valuation":
        # Centring over the places makes the margins add up to 0.
        weight, bias = (
            HEAD_SCALE * (part - part.mean(dim=1, keepdim=True)).flatten(0, 1)
            for part in (self.heads, self.heads_bias.view(HEADS, -1))
        )
        tenths = torch.cat([inputs["features"], inputs["hands"]], dim=2)
        heads = self._run_trunk(tenths, (weight, bias), len(bias))[0].unflatten(1, (HEADS, -1))
        card_values = inputs["card_values"].unflatten(1, (RANKS, 4)) / ONE
        return Valuation(heads, card_values, inputs["flips"], self.partners)


class Valuation(NamedTuple):
    """Each estimate is the margin that each place has still to gain, in the unit of the returns.

    Place 0 is the mover, place 1 the next seat, and so on. An estimate is a weighted sum of heads.
    """

    heads: Tensor
    """[row, head, place, rank]"""
    card_values: Tensor
    """[row, rank, suit]"""
    flips: Tensor
    """[row, card], as in kernels/self_play.py"""
    partners: Tensor

    def action_values(self) -> Tensor:
        """[row, card]: the mover's estimate for playing each card, up to a constant."""
        bases, slopes = self.heads[:, PLAYED, 0, :, None], self.heads[:, PLAYED + 1, 0, :, None]
        return (bases + slopes * self.card_values).flatten(1)

    def of_policy(self, chances: Tensor) -> Tensor:
        """[row, place], if the mover plays by chances[row, card]."""
        shares, points = self._by_rank(chances)
        return self._weighted(0, torch.full_like(shares, POOLING), shares, points)

    def of_turn(self, cards: Tensor) -> Tensor:
        """[row, place], if the mover plays `cards` and the flip is the one that really follows."""
        ranks = torch.arange(RANKS, device=cards.device)
        is_played = cards[:, None] == torch.arange(self.flips.shape[1], device=cards.device)
        played_value = self.card_values.flatten(1).gather(1, cards[:, None])
        # The flip's luck is the value of the real flip, less the mean over those possible.
        possible = (self.flips > 0).float()
        luck = (self.flips == NEXT_FLIP).float() - possible / possible.sum(dim=1, keepdim=True)
        weights = [*self._by_rank(luck)]
        for rank in (ranks, self.partners):
            shares, points = (each * (rank == (cards // 4)[:, None]) for each in weights[:2])
            weights += [shares, points, shares * played_value]
        return self.of_policy(is_played.float()) + self._weighted(FLIPPED, *weights)

    def _by_rank(self, by_card: Tensor) -> tuple[Tensor, Tensor]:
        """The weights of each rank's base and slope."""
        by_suit = by_card.unflatten(1, (RANKS, 4))
        return by_suit.sum(dim=2), (by_suit * self.card_values).sum(dim=2)

    def _weighted(self, first_head: int, *weights: Tensor) -> Tensor:
        heads = self.heads[:, first_head : first_head + len(weights)]
        return (heads * torch.stack(weights, dim=1)[:, :, None]).sum(dim=(1, 3))
