"""A critic that sees every hand, and values each card that the mover may play and may flip."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from chinese_ten_env.engine.matching import RANKS, partner

from ..kernels.card_critic import FLIPPED, HEADS, PLAYED, SCALE
from ..kernels.hidden import hands_size
from ..kernels.network import POOLING
from .trunk import Trunk


class Valuation(NamedTuple):
    """Leads over the mean player that are still to come, in the returns' unit.

    A place is counted from the mover, and the places add up to 0.
    """

    heads: Tensor
    """[row, rank, head, place]"""
    card_values: Tensor
    """[row, rank, suit]"""
    partners: Tensor

    def own_gaps(self) -> Tensor:
        """[row, card]: the mover's lead after each card, up to a constant."""
        own = self.heads[:, :, PLAYED : PLAYED + 2, 0]
        return (own[..., :1] + own[..., 1:] * self.card_values).flatten(1)

    def of_policy(self, chances: Tensor) -> Tensor:
        """The weights[row, rank, head] of playing by chances[row, card]."""
        shares, points = self._by_rank(chances)
        unused = [torch.zeros_like(shares)] * (HEADS - FLIPPED)
        return torch.stack([torch.full_like(shares, POOLING), shares, points, *unused], dim=2)

    def of_flip(self, cards: Tensor, surplus: Tensor) -> Tensor:
        """The weights of a flip's luck after `cards`. `surplus` is the flip less its chances."""
        flipped, ranks = self._by_rank(surplus), torch.arange(RANKS, device=cards.device)
        played = self.card_values.flatten(1).gather(1, cards[:, None])
        weights = [torch.zeros_like(flipped[0])] * FLIPPED + list(flipped)
        for rank in (ranks, self.partners):
            shares, points = (each * (rank == (cards // 4)[:, None]) for each in flipped)
            weights += [shares, points, shares * played]
        return torch.stack(weights, dim=2)

    def leads(self, *weights: Tensor) -> Tensor:
        """[row, which weights, place]"""
        return torch.stack(weights, dim=1).flatten(2) @ self.heads.flatten(1, 2)

    def _by_rank(self, by_card: Tensor) -> tuple[Tensor, Tensor]:
        by_suit = by_card.unflatten(1, (RANKS, 4))
        return by_suit.sum(dim=2), (by_suit * self.card_values).sum(dim=2)


class CardCritic(Trunk):
    """It does not see the order of the stock. kernels/card_critic.py has its sums, for search."""

    partners: Tensor

    def __init__(self, features: int, players: int, width: int, depth: int) -> None:
        super().__init__()
        self._add_trunk(features + hands_size(players), width, depth)
        self._make_orthogonal()
        self.heads = nn.Parameter(torch.zeros(HEADS, players, width))
        self.heads_bias = nn.Parameter(torch.zeros(HEADS * players))
        partners = torch.tensor([partner(rank) for rank in range(RANKS)])
        self.register_buffer("partners", partners, persistent=False)

    def forward(self, features: Tensor, hands: Tensor, card_values: Tensor) -> Valuation:
        parts = self.heads, self.heads_bias.view(HEADS, -1)
        weight, bias = (SCALE * (p - p.mean(dim=1, keepdim=True)).flatten(0, 1) for p in parts)
        heads = self._heads(torch.cat([features, hands], dim=2), weight, bias)
        return Valuation(heads.unflatten(2, (HEADS, -1)), card_values, self.partners)
