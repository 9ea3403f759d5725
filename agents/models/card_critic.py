"""A critic that sees every hand, and values each card that the mover may play and may flip."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from chinese_ten_env.engine.matching import RANKS, partner

from ..kernels.card_critic import FLIPPED, HEADS, LEVEL, MATCHING_RANK, PLAYED, SAME_RANK, SCALE
from ..kernels.hidden import hands_size
from ..kernels.network import POOLING
from .trunk import Trunk, linear


class Valuation(NamedTuple):
    """In the returns' unit. A place is counted from the mover, and the places add up to 0."""

    heads: Tensor
    """[row, rank, head, place]"""
    card_values: Tensor
    """[row, rank, suit]"""

    def of_cards(self) -> Tensor:
        """[row, card, place]: the lead over the mean player that is still to come."""
        level = self.heads[:, :, LEVEL].sum(dim=1) * POOLING
        return level[:, None] + self._linear(PLAYED).flatten(1, 2)

    def of_flips(self, cards: Tensor, partners: Tensor) -> Tensor:
        """[row, card, place]: what each flip would add after `cards`, up to a constant."""
        played = self.card_values.flatten(1).gather(1, cards[:, None])[:, :, None, None]
        worth, ranks = self._linear(FLIPPED), torch.arange(RANKS, device=cards.device)
        for head, rank in ((SAME_RANK, ranks), (MATCHING_RANK, partners)):
            applies = (rank == (cards // 4)[:, None])[:, :, None, None]
            worth = worth + applies * (
                self._linear(head) + self.heads[:, :, head + 2, None] * played
            )
        return worth.flatten(1, 2)

    def _linear(self, head: int) -> Tensor:
        """[row, rank, suit, place]: a base, and a slope by the card's value."""
        slopes = self.heads[:, :, head + 1, None]
        return self.heads[:, :, head, None] + slopes * self.card_values[..., None]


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
        units = self._trunk(torch.cat([features, hands], dim=2), lambda units: units.sum(1))
        weights = (self.heads - self.heads.mean(dim=1, keepdim=True)).flatten(0, 1)
        bias = self.heads_bias.view(HEADS, -1)
        heads = linear(
            units, weights * SCALE, (bias - bias.mean(dim=1, keepdim=True)).flatten() * SCALE
        )
        return Valuation(heads.float().unflatten(2, (HEADS, -1)), card_values)
