"""Our network: DeepSets over the 13 ranks."""

import os
from typing import Any, Self

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import InputError, flag, one_of, whole_number
from chinese_ten_env.core.rules import CompleteRules, RulesLike, resolve_rules
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.engine.matching import RANKS, partner
from chinese_ten_env.engine.state import Array
from chinese_ten_env.sim.array import GameArray, Rows

from ..global_rngs import seeded_torch
from ..kernels.critic import CRITIC_WIDTH
from ..kernels.dense import LANES
from ..kernels.features import features_of_rows, make_scratch
from ..kernels.hidden import (
    FLIP_MARK,
    SEEN,
    flip_column,
    hidden_of_rows,
    hidden_size,
    other_flips_of_rows,
)
from ..kernels.scripts import GREEDY, script_scores
from ..kernels.tenths import ONE, write_values
from .card_critic import CardCritic
from .features import (
    awaits_pick,
    count_features,
    features_and_values,
    observation_rows,
    rules_signature,
)
from .networks import Network, Output, holders_of, tensors_of
from .trunk import Trunk, from_tenths
from .weights import Architecture, Weights, find_weights, require_room_for


class RankNetwork(Network, Trunk):
    """One small network runs on each of the 13 ranks, which hear of each other through their sum.

    A rank gives a base and a slope, and a card's logit is base + slope x value. So suits of equal
    value are alike from the start. kernels/network.py has the same sums, for play.
    """

    card_values: Tensor
    ranks: Tensor
    alike: Tensor
    copies: Tensor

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
        """With `critic="hidden"` the critic is asymmetric: only training can show it its inputs.

        With `standing` the network also sees how the match stands, and with `history` what each
        earlier play says about the hands.
        """
        width, depth = whole_number("width", width, LANES, 1024), whole_number("depth", depth, 1, 8)
        if width % LANES:
            raise InputError(f"width must be a multiple of {LANES}, such as 48, not {width}.")
        critic = one_of("critic", critic, ("observation", "hidden", "cards"))
        super().__init__(Architecture("ranks", width, depth, critic))
        self.rules = rules = resolve_rules(rules, players)
        self._signature, self._steps, self._temperature = rules_signature(rules), 0, 0.0
        self.standing, self.history = flag("standing", standing), flag("history", history)
        self._add_trunk(count_features(rules.players, standing, history), width, depth)
        self.heads = nn.Linear(width, 2 * rules.players)
        if critic == "cards":
            self.critic = CardCritic(self.first.in_features, rules.players, width, depth)
        else:
            self._add_critic_head(width)
        self._make_orthogonal()
        self.heads.weight.data *= 0.05
        self._values = values = np.empty(DECK_SIZE, np.int64)
        write_values(make_setup(rules)[0], self.history, values)
        self._is_short = rules.is_short
        buffers = {"card_values": by_rank(torch.from_numpy(values)), **_distinct_ranks(rules)}
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    def _add_critic_head(self, width: int) -> None:
        self.critic_own = nn.Linear(width, CRITIC_WIDTH, bias=not self.sees_hidden)
        if self.sees_hidden:
            self.critic_hidden = nn.Linear(hidden_size(self.rules.players), CRITIC_WIDTH)
        self.critic_value = nn.Sequential(
            nn.Linear(CRITIC_WIDTH, 2 * CRITIC_WIDTH), nn.ReLU(), nn.Linear(2 * CRITIC_WIDTH, 1)
        )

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
            network.load_state_dict({k: torch.tensor(v) for k, v in weights.tensors.items()})
        except RuntimeError:
            raise InputError(f"{source} does not fit its own header. Copy it again.") from None
        network._steps, network._temperature = weights.steps, weights.temperature
        network.all_rules = weights.all_rules
        return network

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a weights file, whose path is then an agent spec."""
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise InputError("The network holds NaN or infinity, so it was not saved.")
        require_room_for(path, "ranks")
        self._weights(tensors_of(self)).save(path)

    def _weights(self, tensors: dict[str, Array]) -> Weights:
        return Weights(
            tensors,
            self.architecture,
            self.rules,
            True,
            self._steps,
            self._temperature,
            standing=self.standing,
            history=self.history,
            all_rules=self.all_rules,
        )

    def forward(self, observations: Any) -> Output:
        """Logits[..., 52], unmasked, and values[...], from observations or their `rank_features`.

        It does not learn picks: for an observation that awaits one, a logit is the match's worth.
        """
        size, device = self.first.in_features, self.card_values.device
        plain = count_features(self.rules.players, False, False)
        given, inputs, rows = tuple(getattr(observations, "shape", ())), {}, None
        if given[-2:] == (RANKS, size) or (given[-2:] == (RANKS, plain) and self.history):
            features, shape = torch.as_tensor(observations, device=device), given[:-2]
            features = functional.pad(features, (0, size - given[-1]))
        else:
            rows, shape = observation_rows(observations)
            self._weights({}).require_observed_rules("This network", rows, self._signature)
            arrays = features_and_values(rows, self.standing, self.history)
            features, points = (torch.as_tensor(array, device=device) for array in arrays)
            inputs["card_values"] = by_rank(points)
        inputs["features"] = features.reshape(-1, RANKS, size)
        logits, values, _ = self.outputs(inputs)
        if rows is not None and (picks := awaits_pick(rows)).any():
            every_card = np.ones((picks.sum(), DECK_SIZE), np.int8)
            worth = script_scores(GREEDY, rows[picks], every_card)
            logits[torch.from_numpy(picks)] = torch.from_numpy(worth).to(device)
        return Output(
            logits.view(*shape, DECK_SIZE), None if values is None else values.view(shape)
        )

    def inputs(self, array: GameArray, rows: Rows) -> dict[str, Array]:
        features = np.empty((len(rows), RANKS, self.first.in_features), np.int8)
        masks, scratch = np.empty((len(rows), DECK_SIZE), np.int8), make_scratch()
        features_of_rows(
            array.games, array.setups, scratch, rows, self.merges_twins, features, masks
        )
        inputs = {"features": features, "masks": masks.view(np.bool_)}
        if self.sees_hidden:
            inputs["hidden"] = np.empty((len(rows), RANKS, self.critic_hidden.in_features), np.int8)
            hidden_of_rows(array.games, array.setups, self._values, rows, inputs["hidden"])
        return inputs

    def targets(self, array: GameArray, rows: Rows) -> dict[str, Array]:
        return {"holders": holders_of(array, rows)}

    def other_flips(
        self, array: GameArray, rows: Rows, samples: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        if not self.sees_hidden:
            return {}
        flips = np.empty((len(rows), samples, array.players), np.int8)
        other_flips_of_rows(
            array.games, array.setups, rows, rng.bit_generator.random_raw(len(rows)), flips
        )
        return {"other_flips": flips}

    def usual_values(self, inputs: dict[str, Tensor]) -> Tensor:
        known, values = self.critic_own(self._units(inputs)), []
        points = (2 * ONE * self.card_values.flatten()).round().clamp(max=127).to(torch.int8)
        own = inputs["hidden"].chunk(2, dim=2)[0].clone()
        rows, partners = torch.arange(len(own)), [partner(rank) for rank in range(RANKS)]
        for flips in inputs["other_flips"].long().unbind(1):
            own[:, :, flip_column(self.rules.players, 0) :] = 0
            for ahead, cards in enumerate(flips.unbind(1)):
                column = flip_column(self.rules.players, ahead)
                own[rows, cards // 4, column] = FLIP_MARK
                own[rows, cards // 4, column + 1] = points[cards]
            hidden = self._distinct(torch.cat([own, own[:, partners]], dim=2))
            units = (known + from_tenths(self.critic_hidden, hidden)).relu_()
            values.append(self.critic_value(self._summed(units))[:, 0])
        return torch.stack(values).mean(dim=0)

    def _units(self, inputs: dict[str, Tensor]) -> Tensor:
        return self._trunk(self._distinct(inputs["features"]), self._summed)

    def outputs(self, inputs: dict[str, Tensor]) -> Output:
        has_critic_head = self.architecture.critic != "cards"
        if has_critic_head:
            units = self._units(inputs)
            heads = self.heads(units).float()
            heads = heads[:, self.alike] if self._is_short else heads
        else:
            heads = self._heads(inputs["features"], self.heads.weight, self.heads.bias)
        points = inputs.get("card_values", self.card_values)
        heads = heads.transpose(1, 2).unsqueeze(3)

        values = beliefs = None
        if has_critic_head and self.sees_hidden == ("hidden" in inputs):
            known = self.critic_own(units)
            if self.sees_hidden:
                known = known.add_(
                    from_tenths(self.critic_hidden, self._distinct(inputs["hidden"]))
                )
            values = self.critic_value(self._summed(known.relu_())).float()[:, 0]
        if "holders" in inputs:
            in_hands = (heads[:, 2::2] + heads[:, 3::2] * points.unsqueeze(-3)).flatten(2)
            beliefs = belief_loss(in_hands, inputs["holders"])
        logits = (heads[:, 0] + heads[:, 1] * points).flatten(1)
        return Output(logits, values, beliefs)

    def _distinct(self, rows: Tensor) -> Tensor:
        return rows[:, self.ranks] if self._is_short else rows

    def _summed(self, units: Tensor) -> Tensor:
        return (units * self.copies if self._is_short else units).sum(1)


def by_rank(points: Tensor) -> Tensor:
    """Cards' points[..., card] as a network takes them: [..., rank, suit], in tens."""
    return points.unflatten(-1, (RANKS, 4)) / ONE


def belief_loss(in_hands: Tensor, holders: Tensor) -> Tensor:
    """From logits[row, other place, card] that a hand holds a card, and not the stock."""
    with_stock = functional.pad(in_hands, (0, 0, 1, 0))
    return functional.cross_entropy(with_stock, holders.long(), ignore_index=SEEN)


def _distinct_ranks(rules: CompleteRules) -> dict[str, Tensor]:
    """A short deck's absent ranks differ only in matching themselves, so two stand for them all."""
    present = {card.rank for card in rules.deck}
    kinds = [rank if rank in present else RANKS + (partner(rank) == rank) for rank in range(RANKS)]
    _, ranks, alike, copies = map(torch.tensor, np.unique(kinds, True, True, True))
    return {"ranks": ranks, "alike": alike, "copies": copies[:, None].float()}
