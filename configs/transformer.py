"""A small transformer over the deal's history, for transformer.toml."""

import torch
from torch import Tensor, nn


class HistoryTransformer(nn.Module):
    """Each of the 13 ranks attends to the other ranks, and to every card laid so far."""

    reads = ("rank_features", "history_tokens")

    def __init__(self, feature_size: int, width: int, depth: int) -> None:
        super().__init__()
        self.ranks = nn.Linear(feature_size, width)
        self.names = nn.Parameter(0.1 * torch.randn(13, width))
        # One table for the card, the seat, the source and the card taken, at these offsets.
        self.register_buffer("offsets", torch.tensor([0, 53, 58, 61]), persistent=False)
        self.fields = nn.Parameter(0.3 * torch.randn(115, width))
        self.positions = nn.Parameter(0.1 * torch.randn(48, width))
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(width, 1, 2 * width, 0, batch_first=True, norm_first=True)
            for _ in range(depth)
        )
        self.policy = nn.Linear(width, 4)  # A logit for each suit of the rank.
        self.policy.weight.data *= 0.05
        self.critic = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, features: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        history = nn.functional.embedding(tokens[..., :4] + self.offsets, self.fields).sum(dim=2)
        history = history + self.positions
        ranks = self.ranks(features / 10).relu() + self.names  # Features are in tenths.
        for layer in self.layers:
            ranks = layer(ranks, history)
        return self.policy(ranks).flatten(1), self.critic(ranks.mean(dim=1))
