"""Q-based policy gradient (Srinivasan et al., 2018), with a critic that sees every hand.

The critic values every legal card, so each decision teaches about all of them. It also values
every flip, so the luck of flips and of later choices comes out of the returns. What it gets wrong
is put right, without bias but for λ, by the card that was played.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor

from chinese_ten_env.core.observations import Array

from ...kernels.critic import RETURNS_PER_DECK
from ...kernels.mixed_games import CARD_VALUES, FLIP, HOLDERS, LEGAL, STOCK
from ...models.card_critic import Valuation
from ...models.networks import Network, Output
from ...models.rank_network import RankNetwork, by_rank
from ..compute import Compute, Diverged, legal_log_probs, of_cards
from ..config import about
from ..graphs import Replayed
from ..hyperparameters import BatchSize, LearningRate, MaxGradNorm, MuonRate
from ..learner import Parts
from ..mixed_deals import MixedDeals
from ..optimizer import Descent

_POINTS = 210 / RETURNS_PER_DECK
"""In a unit of return, with the standard deck for two."""
_MOST_WEIGHT = 2.0
"""For a card that has grown likelier since it was played."""

Softness = Annotated[float, about("points that a logit stands for, of a deck's 210", gt=0, le=100)]


class QPGSettings(Struct, frozen=True):
    games: Annotated[int, about("deals that a process plays for each update", ge=16, le=65536)] = (
        256
    )
    batch_size: BatchSize = 512
    learning_rate: LearningRate = 0.005
    muon_rate: MuonRate = 0.015
    weight_decay: Annotated[float, about("of the matrices, times Muon's rate", ge=0, le=1)] = 0.02
    trace: Annotated[float, about("λ, for each turn of any seat", ge=0, le=1)] = 0.8
    first_softness: Softness = 0.8
    last_softness: Annotated[
        float, about("the same at the end; it falls by equal ratios", gt=0, le=100)
    ] = 0.2
    belief_weight: Annotated[float, about("weight of guessing the hidden cards", ge=0, le=100)] = (
        0.5
    )
    other_rules: Annotated[
        float, about("share of deals under other presets and drawn house rules", ge=0, le=1)
    ] = 0.0
    max_grad_norm: MaxGradNorm = 10.0


class QPG:
    Settings = QPGSettings
    figures = ("softness", "surprise", "entropy", "belief_loss", "approx_kl")

    def __init__(self, network: Network, settings: QPGSettings, compute: Compute) -> None:
        assert isinstance(network, RankNetwork)
        self._network, self._settings, self._device = network, settings, compute.device
        network.compiled = network.critic.compiled = compute.compiles_network
        network.all_rules = settings.other_rules > 0
        self._deals = MixedDeals(
            network, settings.games, settings.other_rules, compute.threads, self._device
        )
        self._descent = Descent(network, settings, compute, compute.replays)
        shape, players = (self._deals.turns, settings.games), network.rules.players

        # What a replayed function reads must stay in place.
        def zeros(*sizes: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(sizes, dtype=dtype, device=self._device)

        self._draws, self._softness = zeros(settings.games), zeros()
        self._cards, self._log_probs = zeros(*shape, dtype=torch.int64), zeros(*shape)
        self._estimates, self._returns = (
            zeros(*shape, 2, players),
            zeros(*shape, players),
        )
        self._rows = zeros(min(settings.batch_size, settings.games * players), dtype=torch.int64)

        self._choices: Callable[..., Any] = self._choose
        self._losses: Callable[..., Any] = self._loss
        if compute.fuses():
            self._choices = torch.compile(self._choose, dynamic=False)
            self._losses = torch.compile(self._loss, dynamic=False)
        self._turn: Callable[[], tuple[Tensor, ...]] = self._choose_latest
        self._step: Callable[[], Tensor] = self._descend
        if compute.replays:
            self._turn = Replayed(self._turn, self._device)
            self._step = Replayed(self._step, self._device)

    def play_and_learn(
        self,
        keys: Array,
        progress: float,
        shared_rng: np.random.Generator,
        rng: np.random.Generator,
    ) -> tuple[dict[str, float], int]:
        deals, settings = self._deals, self._settings
        deals.draw_rules(shared_rng)
        draws = torch.from_numpy(rng.random(self._log_probs.shape, np.float32)).to(self._device)
        for turn, cards in deals.play(keys):
            self._draws.copy_(draws[turn])
            self._cards[turn], self._log_probs[turn], self._estimates[turn] = self._turn()
            torch.from_numpy(cards).copy_(self._cards[turn])
        was_played = np.arange(deals.turns)[:, None] < deals.lengths
        self._write_returns(torch.from_numpy(was_played).to(self._device))

        softness = settings.first_softness ** (1 - progress) * settings.last_softness**progress
        self._softness.fill_(softness)
        self._descent.schedule(progress)
        order = torch.from_numpy(rng.permutation(np.flatnonzero(was_played))).to(self._device)
        batches = order[: len(order) - len(order) % len(self._rows)].view(-1, len(self._rows))
        sums = torch.zeros(len(self.figures) - 1, device=self._device)
        for rows in batches:
            self._rows.copy_(rows)
            sums += self._step()
        means = (sums / len(batches)).tolist()
        if not math.isfinite(sum(means)):
            raise Diverged("The network's output became NaN.")
        decisions = int((deals.lengths - deals.players).sum())
        return dict(zip(self.figures, [softness, *means], strict=True)), decisions

    def _run(
        self, features: Tensor, hands: Tensor, planes: Tensor
    ) -> tuple[Output, Tensor, Valuation]:
        points = by_rank(planes[:, CARD_VALUES])
        inputs = {"features": features, "card_values": points}
        if torch.is_grad_enabled():
            inputs["holders"] = planes[:, HOLDERS]
        with torch.autocast("cuda", torch.bfloat16, features.is_cuda, cache_enabled=False):
            output = self._network.outputs(inputs)
            valuation = self._network.critic(features, hands, points)
        return output, legal_log_probs(output.logits, planes[:, LEGAL] > 0), valuation

    @torch.no_grad()
    def _choose_latest(self) -> tuple[Tensor, ...]:
        return tuple(self._choices(*self._deals.latest, self._draws))

    def _choose(
        self, features: Tensor, hands: Tensor, planes: Tensor, draws: Tensor
    ) -> tuple[Tensor, ...]:
        """The cards, their log-probabilities, and the leads before and after each turn."""
        _, log_probs, valuation = self._run(features, hands, planes)
        policy = log_probs.softmax(dim=1)
        is_past = policy.cumsum(dim=1) > draws[:, None]
        cards = (planes[:, LEGAL] * (1 + is_past)).argmax(dim=1)  # Legal, whatever the rounding.
        weights = valuation.of_policy(policy), _turn_weights(valuation, cards, planes[:, STOCK])
        return cards, of_cards(log_probs, cards), valuation.leads(*weights)

    def _write_returns(self, was_played: Tensor) -> None:
        """By place. Each has its own turn's luck, and none of the later turns'."""
        rewards, to_come = self._deals.rewards(), torch.zeros_like(self._returns[0])
        for turn in reversed(range(len(rewards))):
            before, after = self._estimates[turn].unbind(dim=1)
            self._returns[turn] = rewards[turn].roll(-turn, dims=1) + to_come.roll(1, dims=1)
            surprise = self._returns[turn] - after
            to_come = (before + self._settings.trace * surprise) * was_played[turn, :, None]

    def _descend(self) -> Tensor:
        kept = (
            each.flatten(0, 1)[self._rows] for each in (self._cards, self._log_probs, self._returns)
        )
        loss, figures = self._losses(*self._deals.positions(self._rows), *kept, self._softness)
        self._descent.step_down(loss)
        return figures.detach()

    def _loss(
        self,
        features: Tensor,
        hands: Tensor,
        planes: Tensor,
        cards: Tensor,
        old_log_probs: Tensor,
        returns: Tensor,
        softness: Tensor,
    ) -> tuple[Tensor, Tensor]:
        output, log_probs, valuation = self._run(features, hands, planes)
        policy = log_probs.softmax(dim=1)
        surprise = (
            returns - valuation.leads(_turn_weights(valuation, cards, planes[:, STOCK]))[:, 0]
        )
        with torch.no_grad():
            gaps = valuation.own_gaps()
        log_ratio = of_cards(log_probs, cards) - old_log_probs
        weight = log_ratio.exp().clamp(max=_MOST_WEIGHT)
        gain = (policy * gaps).sum(dim=1)
        gain = gain + (weight * surprise[:, 0]).detach() * log_ratio
        entropy, error = -(policy * log_probs).sum(dim=1).mean(), surprise.square().mean()
        assert output.belief_loss is not None
        loss = -_POINTS * gain.mean() - softness * entropy + _POINTS * error
        loss = loss + self._settings.belief_weight * output.belief_loss
        divergence = (weight - 1 - log_ratio).mean()
        return loss, torch.stack(
            [_POINTS * error.sqrt(), entropy, output.belief_loss, divergence]
        ).detach()

    def parts(self) -> Parts:
        return {"optimizer": self._descent}


def _turn_weights(valuation: Valuation, cards: Tensor, stock: Tensor) -> Tensor:
    """Of the card played, and of the flip's luck: its worth over the mean of those possible."""
    chosen = cards[:, None] == torch.arange(stock.shape[1], device=cards.device)
    possible = (stock > 0).float()
    surplus = (stock == FLIP).float() - possible / possible.sum(dim=1, keepdim=True)
    return valuation.of_policy(chosen.float()) + valuation.of_flip(cards, surplus)


LEARNER = QPG
