"""The critic of cards, which can serve any network. kernels/critic.py has the same, for search."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.engine.matching import RANKS, partner

from ..kernels.critic import FLIPPED, HEAD_SCALE, HEADS, PLAYED
from ..kernels.hidden import hands_size
from ..kernels.network import POOLING
from ..kernels.self_play import NEXT_FLIP
from ..kernels.tenths import ONE
from .trunk import Trunk


class CardCritic(Trunk):
    """It sees every hand but not the order of the stock, and values each card that the mover may
    play or flip.
    """

    is_zero_sum = True
    """Whether the seats' returns add up to 0, as margins do. Its estimates then do so too."""
    partners: Tensor

    def __init__(self, features: int, width: int, depth: int, rules: CompleteRules) -> None:
        super().__init__()
        self._add_trunk(features + hands_size(rules.players), width, depth, rules)
        self.heads = nn.Parameter(torch.zeros(HEADS, rules.players, width))
        self.heads_bias = nn.Parameter(torch.zeros(HEADS * rules.players))
        partners = torch.tensor([partner(rank) for rank in range(RANKS)])
        self.register_buffer("partners", partners, persistent=False)

    def forward(self, inputs: dict[str, Tensor]) -> "Valuation":
        parts = [self.heads, self.heads_bias.view(HEADS, -1)]
        if self.is_zero_sum:
            parts = [part - part.mean(dim=1, keepdim=True) for part in parts]
        weight, bias = (HEAD_SCALE * part.flatten(0, 1) for part in parts)
        tenths = torch.cat([inputs["features"], inputs["hands"]], dim=2)
        heads = self._run_trunk(tenths, (weight, bias), len(bias))[0].unflatten(1, (HEADS, -1))
        card_values = inputs["card_values"].unflatten(1, (RANKS, 4)) / ONE
        return Valuation(heads, card_values, inputs["flips"], self.partners)


class Valuation(NamedTuple):
    """Each estimate is the return that each place has still to get.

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
